"""Putting things right on Kafka: listing rejects, sending them again, and recomputing a field."""

import time
import uuid
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from kafka import TopicPartition

from smc_stream.config import Farm
from smc_stream.errors import InputError, SmcError
from smc_stream.formats import Message, decode, route
from smc_stream.hosts import settings
from smc_stream.hosts.kafka import decoding, topics, wire
from smc_stream.hosts.kafka.client import Kafka
from smc_stream.hosts.kafka.reader import Note
from smc_stream.hosts.kafka.sender import command_sender
from smc_stream.records import Batch, Reject

_INGEST_PATIENCE_S = 60
# These hold a record that was calibrated already, so only recomputing may give it to the pipeline again.
_FROM_PIPELINE = ("conflict", "too_many_series", "pipeline_error")


def read_rejects() -> list[Reject]:
    """Those that have not been sent again, oldest first."""
    kafka = Kafka.from_environment()
    topics.prepare(kafka)
    return _rejects(kafka)


def resend(farm: Farm, cause: str | None = None) -> int:
    """Send again the rejects that can now be read, and return how many. The others stay as they are."""
    kafka, sent = Kafka.from_environment(), []
    with command_sender(kafka) as (sender, _):
        _wait_for_ingest(kafka, farm, {})
        for reject in _rejects(kafka):
            if cause not in (None, reject.cause):
                continue
            if reject.cause == wire.REFUSED:
                sender.send("results", 0, reject.message, type=wire.LINE)
            elif _read_again(reject, farm) is not None:
                sender.send("raw", 0, reject.message, received=str(reject.time).encode())
            else:
                continue
            sent.append(reject)
        sender.flush()
        for reject in sent:
            sender.send("rejects", 0, None, wire.reject_key(reject))
    return len(sent)


def recompute(field: str, farm: Farm) -> int:
    """Have `stream` run a field's kept messages again in time order. Returns the number of records."""
    kafka, partial = Kafka.from_environment(), settings.setting("RECOMPUTE_PARTIAL") == "yes"
    with command_sender(kafka) as (sender, partitions), kafka.consumer(fetch_max_wait_ms=50) as consumer:
        # In this order, whatever comes too late for the history is in smc.batches after `since`.
        batches = TopicPartition(kafka.name("batches"), topics.partition_of(field, partitions))
        since = topics.bounds(consumer, batches)[1]
        ends = consumer.end_offsets(list(_wait_for_ingest(kafka, farm, {})))
        _wait_for_ingest(kafka, farm, ends)
        starts = consumer.beginning_offsets(list(ends))
        if (cut := [wire.source(partition) for partition, start in starts.items() if start]) and not partial:
            raise SmcError(
                f"the oldest messages of {cut[0]} have expired, so older results would be deleted "
                "and not made again; set SMC_RECOMPUTE_PARTIAL=yes to accept that"
            )

        covered = {wire.source(partition): end for partition, end in ends.items()}
        found = [
            (batch.take(rows), farm_used)
            for partition, end in ends.items()
            for batch, farm_used, _ in decoding.routed(
                topics.read(consumer, partition, starts[partition], end), farm
            )
            if (rows := np.flatnonzero(batch.field == field)).size
        ]
        if not found:
            raise InputError(f"no kept message belongs to the field {field!r}")
        history = Batch.concat([batch for batch, _ in found])
        history = history.take(np.lexsort((history.received, history.time)))
        farms = [farm_used for _, farm_used in found if farm_used != decoding.NO_FARM]

        for reject in _rejects(kafka):
            if _is_recomputed(reject, field, farm, covered):
                sender.send("rejects", 0, None, wire.reject_key(reject))
        sender.flush()

        key, messages = uuid.uuid4().hex.encode(), 0
        for value in wire.cut_batch(history):
            sender.send("batches", batches.partition, value, key, type=wire.HISTORY)
            messages += 1
        order = wire.Recompute(field, (farms or [farm])[-1].setup(field), messages, since, covered)
        sender.send("batches", batches.partition, msgspec.msgpack.encode(order), key, type=wire.RECOMPUTE)
    return len(history)


def _read_again(reject: Reject, farm: Farm) -> Batch | None:
    """Its records, if it can now be read."""
    if reject.cause in _FROM_PIPELINE:
        return None
    batch = decode([Message(reject.message, "", 0, reject.time)], farm).batch
    return None if batch.rejects else batch


def _is_recomputed(reject: Reject, field: str, farm: Farm, covered: dict[str, int]) -> bool:
    """If so it leaves the list, and comes back if the pipeline refuses it."""
    if reject.offset >= covered.get(reject.source, 0):
        return False
    batch = _read_again(reject, farm)
    if batch is None:
        return reject.cause in _FROM_PIPELINE and reject.field == field
    return set(route(batch, farm).field) == {field}


def _rejects(kafka: Kafka) -> list[Reject]:
    partition = TopicPartition(kafka.name("rejects"), 0)
    rejects: dict[bytes, Reject | None] = {}
    with kafka.consumer(fetch_max_wait_ms=50) as consumer:
        for message in topics.read(consumer, partition, *topics.bounds(consumer, partition)):
            if message.value is None:
                rejects[message.key] = None
            else:
                with suppress(msgspec.MsgspecError):  # not ours
                    rejects[message.key] = wire.decode_reject(message.value)
    return [reject for reject in rejects.values() if reject]


def _wait_for_ingest(kafka: Kafka, farm: Farm, ends: dict[TopicPartition, int]) -> dict[TopicPartition, Any]:
    """Until it has read up to `ends` and uses this farm. Returns the partitions that it reads."""
    group, digest, before = kafka.name("ingest"), decoding.digest(farm), None
    with kafka.admin() as admin:
        while True:
            committed: dict[TopicPartition, Any] = admin.list_group_offsets(group)[group]
            raw = committed.get(TopicPartition(kafka.name("raw"), 0))
            done = raw and all(committed[partition].offset >= end for partition, end in ends.items())
            if done and Note.of(raw).farm in ("", digest):
                return committed
            if (offsets := [committed[partition].offset for partition in ends]) != before:
                before, deadline = offsets, time.monotonic() + (5 if done else _INGEST_PATIENCE_S)
            if time.monotonic() > deadline:
                raise SmcError(
                    "ingest uses another farm.toml; pass the same one with --config, or results would differ"
                    if done
                    else "ingest has not read everything that was sent; start it, and run this again"
                )
            time.sleep(0.25)
