"""Memory and recovery with many fields."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import records
from benchmarks.figure import Figure
from benchmarks.services import Bench
from smc_stream.formats import route
from smc_stream.hosts.kafka.publish import publish
from smc_stream.pipeline import Pipeline
from smc_stream.simulator import SimulatedFarm
from smc_stream.times import DAY, HOUR

FIELDS = 10_000


def _peak_bytes(pid: int) -> int:
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return 1024 * int(status["VmHWM"].split()[0])


def recovery(bench: Bench) -> Iterator[Figure]:
    """Nine days fill every ring of the state. Then one worker, which holds all the fields, is killed."""
    farm = records.probe_farm(FIELDS)

    def hours(first: int, last: int) -> Iterator[object]:
        for hour in range(first, last):
            batch = farm.advance(records.START + hour * HOUR)
            if hour % 3 == 0:
                yield batch

    with bench.stack("fleet", farm.toml) as stack:

        def work_off(first: int, last: int) -> None:
            publish(stack.kafka, hours(first, last))
            stack.wait_until_read("ingest", "raw", 1800)
            stack.wait_until_read("stream", "batches", 1800)

        stack.start("ingest", "stream")
        stream = stack.services["stream"]
        work_off(0, 9 * 24)
        peak = _peak_bytes(stream.running().pid)
        stream.kill()
        started = time.monotonic()
        stream.start()
        work_off(9 * 24, 9 * 24 + 1)
        yield Figure(f"{FIELDS} fields: from SIGKILL to caught up, s", time.monotonic() - started, most=60)
        peak = max(peak, _peak_bytes(stream.running().pid))
        yield Figure(f"{FIELDS} fields: stream's peak memory, GB", peak / 1e9, most=2)


def year(_: Path, fields: int = 500) -> Iterator[Figure]:
    """The pipeline alone, as a year of a whole fleet through Kafka would take hours."""
    farm, pipeline, memory, cpu_s, count = SimulatedFarm(7, fields, records.START), Pipeline(), [], 0.0, 0
    for day in range(1, 366):
        batch = route(farm.advance(records.START + day * DAY), farm.farm)
        batch.setups = {field: farm.farm.setup(field) for field in farm.farm.fields} if day == 1 else {}
        started = time.process_time()
        pipeline.step(batch)
        cpu_s, count = cpu_s + time.process_time() - started, count + len(batch)
        memory.append(psutil.Process().memory_info().rss)
    yield Figure(f"a year of {fields} fields: the pipeline alone, CPU µs per record", cpu_s / count * 1e6)
    growth = max(memory[-30:]) / max(memory[30:60])
    yield Figure(f"a year of {fields} fields: memory in the last month over the second", growth, most=1.05)
