"""A member of a consumer group that commits only when told to, and notices when history is gone."""

import logging
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

import msgspec
from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.errors import (
    CommitFailedError,
    KafkaTimeoutError,
    LogTruncationError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    RebalanceInProgressError,
)

from smc_stream.hosts.kafka import wire
from smc_stream.hosts.kafka.host import Host
from smc_stream.sinks import prometheus

log = logging.getLogger(__name__)


class Note(msgspec.Struct, omit_defaults=True):
    """Committed along with a partition's offset."""

    topic_id: str = ""
    newest: wire.Origin = wire.Origin()  # of the messages before that offset
    farm: str = ""  # ingest: a digest of its farm.toml
    since_ms: int = 0  # notifier: the receiver is not told about alerts that had ended by then

    @classmethod
    def of(cls, committed: OffsetAndMetadata | None) -> Self:
        """Kafka's own tools leave no note when they move a group's offsets."""
        return msgspec.json.decode((committed and committed.metadata) or "{}", type=cls)

    def is_repeat(self, message: Any, *, or_same: bool = False) -> bool:
        """Whether `stream` had already sent this. If not, it becomes the newest."""
        if (origin := wire.Origin.of(message)) is None:
            return False
        if origin.precedes(self.newest) or (or_same and origin == self.newest):
            return True
        self.newest = origin._replace(time_ms=max(origin.time_ms, self.newest.time_ms))
        return False


def report_loss(what: str) -> None:
    prometheus.LOST.inc()
    log.error('%s; see "Lost history" in docs/operations.md', what)


class Reader(ConsumerRebalanceListener):  # type: ignore[misc]
    """`on_assigned` is called whenever reading goes back to the committed offsets: drop what is held."""

    def __init__(
        self,
        host: Host,
        group: str,
        topics: Sequence[str],
        on_assigned: Callable[[], None] = lambda: None,
        **options: Any,
    ) -> None:
        self._host, self._on_assigned = host, on_assigned
        self._lag = prometheus.LAG.labels(group)
        self.consumer = host.kafka.consumer(
            group_id=host.kafka.name(group), auto_offset_reset="none", **options
        )
        self.notes: dict[TopicPartition, Note] = {}  # has exactly the assigned partitions
        self.committed: dict[TopicPartition, OffsetAndMetadata] = {}
        self._assigned = self._moved = False
        self.consumer.subscribe(topics, listener=self)
        self.consumer.topics()  # or the first assignment may be made before the partitions are known

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.consumer.close(timeout_ms=3000)

    def on_partitions_revoked(self, revoked: object) -> None:
        self._assigned = False

    def on_partitions_assigned(self, assigned: object) -> None:
        self._moved = self._assigned = True  # this is the client's own thread, which must not wait for Kafka

    @property
    def joined(self) -> bool:
        return self._assigned and not self._moved

    def poll(self, timeout_ms: int = 1000) -> dict[TopicPartition, list[Any]]:
        messages: dict[TopicPartition, list[Any]] = {}
        try:
            messages = self.consumer.poll(timeout_ms)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError, LogTruncationError):
            self._moved = True
        if not self.joined:
            if self._assigned:
                self._go_to_committed()
            return {}
        ends = {partition: self.consumer.highwater(partition) or 0 for partition in self.notes}
        self._lag.set(sum(max(end - self.committed[partition].offset, 0) for partition, end in ends.items()))
        return messages

    def gather(self, enough: int, seconds: float) -> dict[TopicPartition, list[Any]]:
        """Poll, and once a message has come, go on for that long or until there are enough."""
        gathered = self.poll()
        notes, deadline = self.notes, time.monotonic() + seconds
        while 0 < sum(map(len, gathered.values())) < enough and (left_s := deadline - time.monotonic()) > 0:
            for partition, messages in self.poll(math.ceil(left_s * 1000)).items():
                gathered.setdefault(partition, []).extend(messages)
            if not self.joined or self.notes is not notes:
                return {}
        return gathered

    def stay(self) -> bool:
        """Stay in the group without reading on. False if what is held must be dropped."""
        notes = self.notes
        self.hold(notes)
        self.poll(100)
        self.hold(())
        return self.joined and self.notes is notes

    def hold(self, partitions: Collection[TopicPartition]) -> None:
        """Fetch nothing more from exactly these."""
        assigned = self.consumer.assignment()
        self.consumer.pause(*assigned.intersection(partitions))
        self.consumer.resume(*assigned.difference(partitions))

    def position(self, partition: TopicPartition) -> int:
        position = self.consumer.position(partition, timeout_ms=100) if self.joined else None
        return int(self.committed[partition].offset if position is None else position)

    def unread(self, partition: TopicPartition) -> int | None:
        """None until the broker has said."""
        end = self.consumer.highwater(partition) if self.joined else None
        return None if end is None else max(end - self.position(partition), 0)

    def commit(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """False if the group has moved on, in which case the messages will come again."""
        commits = {
            partition: OffsetAndMetadata(offset, msgspec.json.encode(self.notes[partition]).decode(), -1)
            for partition, offset in offsets.items()
        }
        if commits.items() <= self.committed.items():
            return self.joined
        self.committed |= commits
        return self.still_owner()

    def still_owner(self) -> bool:
        """Ask the broker, by committing. A process that was frozen for a while would not know otherwise."""
        try:
            if self.joined:
                self.consumer.commit(self.committed, timeout_ms=10_000)
        except (CommitFailedError, RebalanceInProgressError, KafkaTimeoutError) as error:
            log.info("could not commit: %s", type(error).__name__)
            self._moved = True
        return self.joined

    def _go_to_committed(self) -> None:
        self._moved = False
        partitions = sorted(self.consumer.assignment())
        self.notes, self.committed = {}, {}
        if partitions:
            self.hold(())
            starts, ends = self.consumer.beginning_offsets(partitions), self.consumer.end_offsets(partitions)
            for partition in partitions:
                self._seek(partition, starts[partition], ends[partition])
        log.info("reading %s", ", ".join(map(wire.source, partitions)) or "nothing: other copies have it all")
        self._on_assigned()

    def _seek(self, partition: TopicPartition, start: int, end: int) -> None:
        committed = self.consumer.committed(partition, metadata=True, timeout_ms=30_000)
        note, name = Note.of(committed), wire.source(partition)
        topic_id = self._host.topics[partition.topic].id if partition.topic in self._host.topics else ""
        offset = committed.offset if committed else start
        if note.topic_id not in ("", topic_id) or offset > end:
            report_loss(f"{name} was made again or cut short, so it is read from its start")
            offset = start
        elif offset < start:
            report_loss(f"messages {offset} to {start - 1} of {name} expired before they were read")
            offset = start
        self.consumer.seek(partition, offset)
        self.notes[partition] = msgspec.structs.replace(note, topic_id=topic_id)
        self.committed[partition] = OffsetAndMetadata(offset, committed.metadata if committed else "", -1)
