"""One installation of the services, on a Kafka and an InfluxDB that others may share."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

from kafka import OffsetSpec, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from deploy.local.process import Process, free_port, get, wait_for
from smc_stream.hosts.kafka import topics
from smc_stream.hosts.kafka.client import Kafka

COMMAND = str(Path(sys.executable).with_name("smc-stream"))


class Stack:
    """`name` prefixes its topics and names its database. Further keywords become SMC_* variables."""

    def __init__(
        self, folder: Path, broker: Process, influxdb: Process, name: str = "smc", **settings: object
    ):
        self.folder, self.broker, self.influxdb, self.name = folder, broker, influxdb, name
        self.kafka = Kafka((broker.address,), name)
        self.services: dict[str, Process] = {}
        self.environment = {
            "SMC_KAFKA_BROKERS": broker.address,
            "SMC_KAFKA_PREFIX": name,
            "SMC_INFLUX_URL": influxdb.url,
            "SMC_INFLUX_DATABASE": name,
        } | _variables(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for service in self.services.values():
            service.kill()

    def service(self, name: str, *arguments: str, port: int = 0, **settings: object) -> Process:
        """A service, not yet started. "stream-2" is a further copy of "stream"."""
        if name not in self.services:
            port = port or free_port()
            self.services[name] = Process(
                self.folder / name,
                [COMMAND, name.partition("-")[0], *arguments],
                port=port,
                health="/health",
                environment=self.environment | _variables({"metrics_port": port, **settings}),
            )
        return self.services[name]

    def start(self, *names: str) -> None:
        """Start these services together, and wait until all are ready."""
        for service in [self.service(name).start() for name in names]:
            service.wait_ready()

    def run(self, *arguments: str | Path) -> str:
        """Run a command such as `publish` against this installation, and return what it printed."""
        environment = os.environ | self.environment
        done = subprocess.run([COMMAND, *arguments], env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def messages(self, topic: str) -> list[Any]:
        """Everything in a topic, such as "batches", a partition after another."""
        name = self.kafka.name(topic)
        with self.kafka.consumer(fetch_max_wait_ms=50) as consumer:
            partitions = [
                TopicPartition(name, number) for number in sorted(consumer.partitions_for_topic(name))
            ]
            return [m for p in partitions for m in topics.read(consumer, p, *topics.bounds(consumer, p))]

    def drain(self, timeout_s: float = 300) -> None:
        """Wait until all that was sent so far has been through ingest, stream and writer."""
        stages = [("ingest", "raw"), ("stream", "batches"), ("writer", "results"), ("writer", "rejects")]
        for group, topic in stages:
            self.wait_until_read(group, topic, timeout_s)

    def wait_until_read(self, group: str, topic: str, timeout_s: float = 300) -> None:
        group, topic = self.kafka.name(group), self.kafka.name(topic)
        with self.kafka.admin() as admin:
            count = topics.describe(admin, [topic])[topic].partitions
            ends = admin.list_partition_offsets(
                {TopicPartition(topic, n): OffsetSpec.LATEST for n in range(count)}
            )

            def has_read() -> bool:
                read = admin.list_group_offsets(group)[group]
                return all(end.offset <= (read[p].offset if p in read else 0) for p, end in ends.items())

            wait_for(has_read, f"{group} to catch up with {topic}", timeout_s)

    def query(self, influxql: str) -> list[dict[str, Any]]:
        """Rows with their tags, and times in microseconds. There are none while the database is missing."""
        parameters = urlencode({"db": self.name, "q": influxql, "epoch": "u"})
        [result] = json.loads(get(f"{self.influxdb.url}/query", parameters.encode()))["results"]
        if not result.get("error", "database not found").startswith("database not found"):
            raise RuntimeError(result["error"])
        return [
            series.get("tags", {}) | dict(zip(series["columns"], values, strict=True))
            for series in result.get("series", [])
            for values in series["values"]
        ]

    def count(self, kind: str) -> int:
        """How many points of a kind are stored."""
        rows = self.query(f'SELECT count(*) FROM "{kind}"')
        return max((value for row in rows for key, value in row.items() if key != "time"), default=0)

    def metric(self, service: str, name: str) -> float:
        """A service's metric, summed over its labels."""
        families = text_string_to_metric_families(get(f"{self.services[service].url}/metrics").decode())
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def _variables(settings: dict[str, object]) -> dict[str, str]:
    return {f"SMC_{key.upper()}": str(value) for key, value in settings.items()}
