"""Counts what a run lost or got wrong, against one pipeline that nothing disturbed."""

import json
from collections import defaultdict

import numpy as np

from smc_stream.formats import Message, decode, route
from smc_stream.hosts.kafka import wire
from smc_stream.hosts.kafka.models import read_model
from smc_stream.pipeline import Pipeline
from smc_stream.records import Batch, Kind
from smc_stream.results import Results
from smc_stream.training.refresh.refit import load_model
from tests.points import differences, expected_points, stored_points


def audit(chaos):
    stack = chaos.stack
    for name, service in stack.services.items():  # no more ticks or activations
        if name.startswith(("ingest", "trainer")):
            service.stop()
    stack.drain()
    stack.wait_until_read("notifier.webhook", "alerts")

    raw = stack.messages("raw")
    messages = [Message(m.value, wire.source(m), m.offset, m.timestamp * 1000) for m in raw]
    published = route(decode(messages, chaos.load.farm.farm).batch, chaos.load.farm.farm)
    applied, results = _undisturbed(stack.messages("batches"), stack.kafka)
    expected, stored = expected_points(results), stored_points(stack)
    missing, wrong = differences(expected, stored)

    parked = {(r.source, r.offset, r.part) for r in published.rejects} | _places(
        results["rejects"].to_pylist()
    )
    listed = {
        (r.source, r.offset, r.part) for r in (wire.decode_reject(m.value) for m in stack.messages("rejects"))
    }
    has_point = {key[1:4] for key in stored if key[0] in ("readings", "outlooks")}
    identities = zip(published.time.tolist(), published.field, published.device, strict=True)
    records = dict(zip(_origins(published), identities, strict=True))

    due = [(row["id"], row["state"]) for row in results["notices"].to_pylist()]
    told = [(body["id"], body["state"]) for body in chaos.webhook.bodies()]
    queued = [json.loads(message.value) for message in stack.messages("alerts")]

    problems = {
        "lost": {
            "messages not in Kafka": set(chaos.load.sent) - {message.value for message in raw},
            "records that never reached the pipeline": records.keys() - applied,
            "records neither stored nor rejected": {
                origin
                for origin, identity in records.items()
                if identity not in has_point and origin not in parked
            },
            "points": missing,
            "rejects in Kafka": parked - listed,
            "rejects in InfluxDB": parked - _places(stack.query("SELECT * FROM rejects")),
            "notifications": set(due) - set(told),
        },
        "wrong": {
            "records that were never sent": applied - records.keys(),
            "points": wrong,
            "rejects": listed - parked,
            "notifications": {*told, *((notice["id"], notice["state"]) for notice in queued)} - set(due),
            "alerts left in the wrong state": dict(told).items() - dict(due).items(),
        },
    }
    print(f"compared {len(expected)} points, {len(parked)} rejects and {len(due)} notifications", end=" ")
    print(f"({len(told) - len(set(told))} were delivered twice)")
    for harm, kinds in problems.items():
        for kind, cases in kinds.items():
            if cases:
                print(f"{harm}: {len(cases)} {kind}, such as {next(iter(cases))}")
    return {harm: sum(map(len, kinds.values())) for harm, kinds in problems.items()}


def _undisturbed(messages, kafka):
    """Each record once, in the order in which it first came."""
    models = {}
    pipelines, applied, results = defaultdict(lambda: Pipeline(models)), set(), []
    for message in messages:
        batch = Batch.from_bytes(message.value)
        for slot, model in batch.activations.items():
            if model and model not in models:
                models[model] = load_model(slot, read_model(kafka, model))
        origins, ticks = _origins(batch), batch.kind == Kind.TICK
        fresh = np.array([origin not in applied for origin in origins], bool) | ticks
        applied.update(origin for origin, tick in zip(origins, ticks, strict=True) if not tick)
        results.append(pipelines[message.partition].step(batch.keep(fresh)))
    return applied, Results.concat(results)


def _origins(batch):
    return list(zip(batch.source, batch.offset.tolist(), batch.part.tolist(), strict=True))


def _places(rows):
    return {(row["source"], row["offset"], row["part"]) for row in rows}
