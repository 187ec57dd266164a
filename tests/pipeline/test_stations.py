"""The online forecasts on real stations, from a cold start and with the same settings everywhere."""

from contextlib import closing

import pyarrow.compute as pc
import pytest

from benchmarks.forecasts import forecast_scores
from smc_stream.config import load_farm
from smc_stream.formats import read_files, route
from smc_stream.pipeline import Pipeline
from smc_stream.results import Results
from smc_stream.sinks import sqlite

PRAIRIE = ("prairie_probes", "prairie_weather")


@pytest.mark.parametrize(
    "files",
    [PRAIRIE, (*PRAIRIE, "prairie_perfect_outlook"), ("prairie_probes",), ("tucson",), ("socorro",)],
    ids=["prairie", "with an outlook", "without weather", "tucson", "socorro"],
)
def test_forecasts_beat_no_change_and_intervals_cover(data_dir, tmp_path, files):
    farm, pipeline = load_farm(data_dir / "stations/prairie.toml"), Pipeline()
    readings = excluded = 0
    with closing(sqlite.open_for_writing(tmp_path / sqlite.FILE_NAME)) as db, sqlite.transaction(db):
        for batch in read_files([data_dir / f"stations/{name}.csv.gz" for name in files], farm, None):
            batch = route(batch, farm)
            batch.setups = {field: farm.setup(field) for field in set(batch.field)}
            results = pipeline.step(batch)
            soil = results["readings"].filter(pc.field("moisture_pct").is_valid())
            readings, excluded = (
                readings + len(soil),
                excluded + pc.sum(soil["excluded"], min_count=0).as_py(),
            )
            at_noon = pc.hour(pc.field("time")) == 12
            sqlite.write(
                db, Results({kind: results[kind].filter(at_noon) for kind in ("readings", "forecasts")})
            )
    scores = forecast_scores(tmp_path)
    assert len(scores) == 7
    assert (scores.ratio < 0.96).all()
    assert scores.coverage.between(0.85, 0.95).all()
    assert excluded < 0.02 * readings
