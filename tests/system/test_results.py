"""The services store what the pipeline alone would make."""

import gzip

from deploy.local.process import wait_for
from smc_stream.hosts.kafka.publish import publish
from smc_stream.records import Batch
from smc_stream.results import Results
from smc_stream.simulator import SimulatedFarm
from smc_stream.times import DAY
from tests.points import assert_stored
from tests.system.farms import SERVICES, START, direct, run_directly


def test_real_spectra_probes_and_weather(stack, data_dir, tmp_path):
    karly, config = data_dir / "spectra" / "karly.csv", data_dir / "stations" / "prairie.toml"
    month = [tmp_path / "probes.csv", tmp_path / "weather.csv"]
    for path in month:
        with gzip.open(data_dir / "stations" / f"prairie_{path.name}.gz", "rt") as whole:
            path.write_text(next(whole) + "".join(line for line in whole if "2022-06-" in line))
    stack.start(*SERVICES)

    assert "679 records" in stack.run("publish", karly, "--time-zone", "Europe/Berlin")
    stack.run("publish", *month, "--config", config)
    stack.drain()

    spectra = direct([karly], time_zone="Europe/Berlin")
    assert_stored(stack, Results.concat([spectra, direct(month, config)]))
    assert stack.count("estimates") == 679
    assert [stack.services[name].stop() for name in SERVICES] == [0, 0, 0]


def test_kills_and_an_outage_of_influxdb_change_nothing(stack, tmp_path):
    farm = SimulatedFarm(1, 6, START, bands=20)
    (config := tmp_path / "farm.toml").write_text(farm.toml)
    stack.service("ingest", "--config", str(config))
    stream = stack.service("stream", save_every_s=1)
    stack.start(*SERVICES)
    sent = []

    def feed(days):
        for _ in range(days):
            sent.append(farm.advance(START + (len(sent) + 1) * DAY))
        publish(stack.kafka, sent[-days:])

    feed(5)
    wait_for(lambda: stack.metric("stream", "smc_state_bytes"))
    feed(5)
    stream.kill()
    stack.influxdb.stop()
    feed(5)
    stream.start().wait_ready()
    wait_for(lambda: stack.metric("writer", "smc_write_failures_total"))
    assert not stack.services["writer"].ready()
    stack.influxdb.start().wait_ready()
    assert stream.stop() == 0
    feed(5)
    stream.start()
    stack.drain()

    assert_stored(stack, run_directly(Batch.concat(sent), farm.farm))
