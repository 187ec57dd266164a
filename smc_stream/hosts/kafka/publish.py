"""The `publish` command: files onto smc.raw."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from smc_stream.hosts.kafka import decoding, wire
from smc_stream.hosts.kafka.client import Kafka
from smc_stream.hosts.kafka.sender import command_sender
from smc_stream.records import Batch


def publish(kafka: Kafka, batches: Iterable[Batch], config: Path | None = None) -> tuple[int, Counter[str]]:
    """Send them to one partition, which keeps their order. Returns the records sent, and rejects by cause."""
    records, rejects = 0, Counter[str]()
    headers = {"farm": decoding.attachment(config.read_text(encoding="utf-8-sig"))} if config else {}
    with command_sender(kafka) as (sender, _):
        for batch in batches:
            for value in wire.cut_batch(batch):
                sender.send("raw", 0, value, None, **headers)
            records += len(batch)
            rejects.update(reject.cause for reject in batch.rejects)
    return records, rejects
