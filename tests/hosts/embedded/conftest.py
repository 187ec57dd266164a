from types import SimpleNamespace

import pytest

from smc_stream.simulator import SimulatedFarm
from smc_stream.times import DAY
from tests.embedded_host import as_records, run, write_lines


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """Six days of a simulated farm, as a file, and in `clean` what one replay makes of it."""
    folder, start = tmp_path_factory.mktemp("farm"), 19_850 * DAY
    simulated = SimulatedFarm(1, 8, start, bands=30)
    records = as_records(simulated.advance(start + 6 * DAY))
    file, config = write_lines(folder / "records.jsonl", records), folder / "farm.toml"
    config.write_text(simulated.toml)
    run("replay", file, "--config", config, "--data", folder / "clean")
    return SimpleNamespace(
        records=records, file=file, config=config, clean=folder / "clean", fields=list(simulated.farm.fields)
    )
