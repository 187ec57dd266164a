"""The `stream` service. Faust shares out the partitions of smc.batches and delivers their batches.

Faust may repeat or skip events after a rebalance, so its offsets are not trusted. A batch is applied only at
its partition's cursor, and whatever Faust does not deliver is read from Kafka directly.
"""

import asyncio
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import faust
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from kafka import KafkaConsumer

from smc_stream.hosts import settings
from smc_stream.hosts.kafka.client import Kafka
from smc_stream.hosts.kafka.host import Host
from smc_stream.hosts.kafka.models import Models
from smc_stream.hosts.kafka.partition import Partition
from smc_stream.hosts.kafka.sender import Sender
from smc_stream.pipeline import Pipeline
from smc_stream.sinks import prometheus

log = logging.getLogger(__name__)

_QUIET_S = 10  # without a batch, after which a partition is saved
_WORK_S = 8  # of applying batches, after which it is saved; this bounds the time of recovery


class _Message(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


@dataclass
class _Held:
    partition: Partition
    missed: bool = True  # Faust has gone past the cursor
    applied_at: float = field(default_factory=time.monotonic)
    saved_at: float = field(default_factory=time.monotonic)
    work_s: float = 0  # since the last save

    @contextmanager
    def working(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.applied_at = time.monotonic()
        self.work_s += time.thread_time() - started


class _Worker:
    """Everything that touches a pipeline. It runs in one thread, so that Faust's loop is never held up."""

    def __init__(self, host: Host, sender: Sender, consumer: KafkaConsumer) -> None:
        self._host, self._sender, self._consumer = host, sender, consumer
        self._save_every_s = settings.number("SAVE_EVERY_S", 900)
        self._models = Models(host.kafka, host.service)
        self._held: dict[int, _Held] = {}
        self._saving: Iterator[None] = iter(())
        self._looked_at = 0.0
        self.offsets: dict[Any, int] = {}  # up to which results are safe

    def take(self, message: _Message) -> bool:
        """Apply what Faust delivers if it is next. False if `tend` has something to make up."""
        if (held := self._held.get(message.partition)) is None:
            return False
        position = held.partition.position
        if message.offset == position.offset:
            with held.working():
                held.partition.apply(message)
            held.missed = False
        elif message.offset > position.offset or message.timestamp > position.time_ms:
            held.missed = True
        return not held.missed

    def tend(self, assigned: set[int]) -> bool:
        """Do a little of what is due: recovering, catching up and saving. True if more is due."""
        if self._held.keys() - assigned:
            self._saving = iter(())
            self._held = {number: held for number, held in self._held.items() if number in assigned}
        if new := assigned - self._held.keys():
            self._host.service.waiting("recovery")
            number, host = min(new), self._host
            partition = Partition(
                host.kafka, number, host.partitions, self._sender, self._consumer, self._models
            )
            self._held[number] = _Held(partition)
            log.info("recovered partition %d up to batch %d", number, partition.position.offset)
            return True
        if time.monotonic() - self._looked_at > 0.9:
            self._look()
        for held in (missed := [held for held in self._held.values() if held.missed]):
            with held.working():
                held.missed = not held.partition.catch_up(1.0)
        return self._save_some() or bool(missed)

    def recovering(self, assigned: set[int]) -> bool:
        return not assigned <= self._held.keys()

    def save_all(self) -> None:
        for _ in chain(
            self._saving, *(h.partition.save() for h in self._held.values() if h.partition.unsaved)
        ):
            pass

    def _look(self) -> None:
        """Notice batches that Faust has not delivered, and sends that have failed."""
        self._sender.flush()
        self._looked_at = time.monotonic()
        partitions = [held.partition for held in self._held.values()]
        self.offsets = {p.batches: p.position.offset for p in partitions}
        ends = self._consumer.end_offsets([p.batches for p in partitions]) if partitions else {}
        for held in self._held.values():
            behind = ends[held.partition.batches] != held.partition.position.offset
            held.missed |= behind and self._looked_at - held.applied_at > 2
        prometheus.LAG.labels("stream").set(
            sum(max(ends[p.batches] - p.position.offset, 0) for p in partitions)
        )
        prometheus.FIELDS.set(sum(len(p.pipeline.fields) for p in partitions))
        prometheus.STATE_BYTES.set(sum(sum(p.states.sizes.values()) for p in partitions))

    def _save_some(self) -> bool:
        """Partitions take turns, a few fields at a time, so that no batch waits for long."""
        for _ in self._saving:
            return True
        now = time.monotonic()
        for held in sorted(self._held.values(), key=lambda held: held.saved_at):
            age_s, quiet = now - held.saved_at, now - held.applied_at > _QUIET_S
            due = held.work_s > _WORK_S or age_s > self._save_every_s or (quiet and age_s > 3 * _QUIET_S)
            if due and held.partition.unsaved:
                self._saving, held.saved_at, held.work_s = held.partition.save(), now, 0
                return True
        return False


def stream(host: Host) -> None:
    host.service.waiting("the pipeline to compile")
    Pipeline.warm_up()
    with Sender(host.kafka) as sender, host.kafka.consumer(fetch_max_wait_ms=50) as consumer:
        asyncio.run(_serve(host, _Worker(host, sender, consumer)))


async def _serve(host: Host, worker: _Worker) -> None:
    folder = tempfile.TemporaryDirectory()  # Faust makes folders as it starts, and never uses them
    app, thread, due = _app(host.kafka, folder.name), ThreadPoolExecutor(1), asyncio.Event()
    assigned: set[int] | None = None
    committed: dict[Any, int] = {}
    failures: list[Exception] = []

    def guarded(action: Callable[..., object], *arguments: object) -> object:
        """After a failure a batch may be half applied, so nothing more is applied or saved."""
        try:
            return None if failures else action(*arguments)
        except Exception as error:
            failures.append(error)
            return None

    async def call(action: Callable[..., object], *arguments: object) -> object:
        return await asyncio.wrap_future(thread.submit(guarded, action, *arguments))

    @app.on_partitions_assigned.connect  # type: ignore[untyped-decorator]
    async def assign(_: object, partitions: Any, **__: object) -> None:
        nonlocal assigned
        assigned = {p.partition for p in partitions if p.partition < host.partitions}
        due.set()

    topic = app.topic(host.kafka.name("batches"), key_serializer="raw", value_serializer="raw", acks=False)

    @app.agent(topic)  # type: ignore[untyped-decorator]
    async def apply_batches(batches: Any) -> None:
        async for event in batches.events():
            it = event.message
            message = _Message(
                it.topic, it.partition, it.offset, round(it.timestamp * 1000), it.key, it.value, it.headers
            )
            if not await call(worker.take, message):
                due.set()

    with folder:
        await app.start()
    try:
        while not (host.service.stopping.is_set() or failures or app.crashed or app.should_stop):
            due.clear()
            if assigned is not None and await call(worker.tend, assigned):
                due.set()
            if assigned is not None and not app.rebalancing and not worker.recovering(assigned):
                host.progress()
                if (offsets := worker.offsets) != committed and await _commit(app, offsets):
                    committed = offsets
            with suppress(TimeoutError):
                await asyncio.wait_for(due.wait(), 1)
        await call(worker.save_all)
    finally:
        host.service.stopping.set()
        await app.stop()
    if failures:
        raise failures[0]


async def _commit(app: faust.App, offsets: dict[Any, int]) -> bool:
    """Only so that Kafka's tools show the true lag. Faust has no public call that commits given offsets."""
    thread = app.consumer._thread
    try:
        await thread.call_thread(thread._consumer.commit, {TopicPartition(*p): o for p, o in offsets.items()})
    except (KafkaError, ValueError):  # a rebalance has begun, or nothing is assigned
        return False
    return True


def _app(kafka: Kafka, folder: str) -> faust.App:
    credentials = faust.SSLCredentials(kafka.tls) if kafka.tls else None
    if kafka.mechanism:
        credentials = faust.SASLCredentials(
            username=kafka.username, password=kafka.password, mechanism=kafka.mechanism, ssl_context=kafka.tls
        )
    return faust.App(
        kafka.name("stream"),
        broker=[f"kafka://{broker}" for broker in kafka.brokers],
        broker_credentials=credentials,
        broker_session_timeout=kafka.session_timeout_s,
        broker_heartbeat_interval=kafka.session_timeout_s / 5,
        broker_request_timeout=30,
        broker_rebalance_timeout=25,
        consumer_max_fetch_size=2**21,
        stream_buffer_maxsize=64,
        stream_wait_empty=False,
        stream_recovery_delay=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        datadir=folder,
    )
