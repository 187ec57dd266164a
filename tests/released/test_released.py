"""Whatever a release stored opens whole in this one."""

import io
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from smc_stream.pipeline import Pipeline
from smc_stream.records import Batch
from smc_stream.results import Results
from smc_stream.sinks.line_protocol import lines
from tests.embedded_host import exported, run


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def sample(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_a_data_folder_keeps_its_results_and_goes_on_from_its_state(sample):
    data = sample / "data"
    for kind in ("readings", "estimates", "forecasts", "advice", "rejects"):
        then = pd.read_csv(sample / f"{kind}.csv")
        assert len(then)
        pd.testing.assert_frame_equal(table(exported(data, kind))[then.columns], then)
    assert "moisture_pct@" in run("models", "--data", data)

    last = pd.read_csv(sample / "estimates.csv").time.max()
    run("replay", sample / "next.jsonl", "--data", data, "--config", sample / "farm.toml")
    assert table(exported(data, "estimates")).query(f"time > {last!r}").moisture_pct.notna().all()
    advice = table(exported(data, "advice")).query(f"time > {last!r}")
    assert advice.et0_mm.iloc[0] > 0  # which takes a day of weather

    before = table(exported(data, "readings"))
    run("recompute", before.field[0], "--data", data)
    assert table(exported(data, "readings")).moisture_pct.equals(before.moisture_pct)


def test_a_model_gives_the_same_estimates(sample):
    now = table(run("predict", sample / "model.smc", sample / "labelled.csv"))
    pd.testing.assert_series_equal(
        now.moisture_pct, pd.read_csv(sample / "predicted.csv").moisture_pct, atol=1e-3
    )


def test_batches_in_flight_are_read(sample):
    batch, results = (
        Batch.from_bytes((sample / "batch").read_bytes()),
        Results.from_bytes((sample / "results").read_bytes()),
    )
    assert len(Pipeline().step(batch)["readings"]) == len(results["readings"]) > 0
    assert len(lines(results)) >= len(results["readings"]) + len(results["forecasts"])
