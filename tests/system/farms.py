"""Input for the system tests, and what a pipeline alone makes of it."""

import json

from smc_stream.config import load_farm
from smc_stream.formats import read_files, route
from smc_stream.pipeline import Pipeline
from smc_stream.records import Batch
from smc_stream.times import HOUR, to_iso

SERVICES = ("ingest", "stream", "writer")
START = 1_717_200_000_000_000  # June 2024


def direct(files, config=None, time_zone=None):
    farm = load_farm(config)
    return run_directly(Batch.concat(list(read_files(files, farm, time_zone))), farm)


def run_directly(batch, farm):
    batch = route(batch, farm)
    batch.setups = {field: farm.setup(field) for field in set(batch.field)}
    return Pipeline().step(batch)


def reading(hour, moisture_pct=25.0, device="probe", start=START, **others):
    record = {"time": to_iso(start + hour * HOUR), "device": device, "depth_cm": 20}
    return json.dumps(record | {"moisture_pct": moisture_pct} | others).encode()


def send(stack, payloads, topic="raw", **options):
    with stack.kafka.producer() as producer:
        futures = [
            producer.send(stack.kafka.name(topic), it, **{"partition": 0} | options) for it in payloads
        ]
        return [future.get(60) for future in futures]
