"""Writes this release's sample of what it stores: python -m tests.released.sample

A sample is never changed. A release that changes a format adds its own.
"""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from smc_stream.formats import route
from smc_stream.pipeline import Pipeline
from smc_stream.simulator import SimulatedFarm
from smc_stream.times import DAY
from tests import soils
from tests.embedded_host import as_records, exported, run, write_lines

START = 1_780_272_000_000_000  # June 2026


def write(folder):
    """Four days of a simulated field with probes and one with a spectrometer, and the day after them."""
    farm = SimulatedFarm(0, 1, START, sensors=("weather", "outlook", "probes"))
    watched = SimulatedFarm(0, 1, START, sensors=("spectra",), bands=12, label_every=3)
    (folder / "farm.toml").write_text(farm.toml)
    for name, days in (("first", 4), ("next", 5)):
        records = [
            record for one in (farm, watched) for record in as_records(one.advance(START + days * DAY))
        ]
        write_lines(folder / f"{name}.jsonl", [*records, {"device": "no time"}])

    soils.frame(30).to_csv(folder / "labelled.csv", index=False)
    run("train", folder / "labelled.csv", "--out", folder / "model.smc")
    (folder / "predicted.csv").write_text(run("predict", folder / "model.smc", folder / "labelled.csv"))
    run("replay", folder / "first.jsonl", "--config", folder / "farm.toml", "--data", folder / "data")
    run("models", "import", folder / "model.smc", "--data", folder / "data")
    for kind in ("readings", "estimates", "forecasts", "advice", "rejects"):
        (folder / f"{kind}.csv").write_text(exported(folder / "data", kind))

    batch = route(farm.advance(START + 7 * DAY), farm.farm)
    batch.setups = {field: farm.farm.setup(field) for field in farm.farm.fields}
    (folder / "batch").write_bytes(batch.to_bytes())
    (folder / "results").write_bytes(Pipeline().step(batch).to_bytes())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name(version("smc-stream"))), "xztar", scratch)
