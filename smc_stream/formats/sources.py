"""Tells what kind of file a path holds, and opens it with the reader for that kind."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from smc_stream.config import Farm
from smc_stream.errors import InputError
from smc_stream.formats import documents
from smc_stream.formats.layout import file_device, require_values
from smc_stream.formats.messages import Decoder, Message
from smc_stream.formats.problems import FATAL, MAX_MESSAGE_BYTES
from smc_stream.formats.reader import Reader
from smc_stream.formats.streams import blocks, open_bytes, plain_name
from smc_stream.formats.tables import Table
from smc_stream.records import Batch


class MessageFile:
    """A file with a message on each line, or with one message."""

    def __init__(self, path: Path, farm: Farm, time_zone: str | None) -> None:
        self._path, self._farm = path, farm
        self.reader = Reader(farm, time_zone, file_device(path, farm))

    def messages(self, source: str) -> Iterator[list[Message]]:
        if self._is_one_message():
            with open_bytes(self._path) as file:
                payload = file.read(MAX_MESSAGE_BYTES + 1)
            if len(payload) > MAX_MESSAGE_BYTES:
                limit = MAX_MESSAGE_BYTES >> 20
                raise InputError(f"it is one message of over {limit} MiB; save it with a record on each line")
            documents.parse(payload)
            yield [Message(payload, source, 1, 0)]
            return
        first = 1
        for block in blocks(self._path, "surrogateescape"):
            lines = block.split(b"\n")
            for start in range(0, len(lines), 5000):
                numbered = enumerate(lines[start : start + 5000], first + start)
                yield [Message(line, source, number, 0) for number, line in numbered if line.strip()]
            first += len(lines) - 1

    def batches(self, source: str) -> Iterator[Batch]:
        for number, messages in enumerate(self.messages(source)):
            batch = Decoder(self._farm, self.reader).decode(messages).batch
            if not number:
                _refuse_if_hopeless(batch)
            yield batch

    def _is_one_message(self) -> bool:
        suffix = plain_name(self._path).suffix.lower()
        if suffix in _MSGPACK:
            return True
        with closing(blocks(self._path)) as opened:
            first, _, rest = next(opened, b"").strip().partition(b"\n")
        if suffix in _LINES and first.strip() not in (b"{", b"["):
            return False
        return bool(first) and not (
            rest and first.rstrip().endswith((b"}", b"]")) and first.count(b"[") == first.count(b"]")
        )


def _refuse_if_hopeless(start: Batch) -> None:
    """Refuse a file that needs only another option, or that is nothing but noise."""
    grave = [reject for reject in start.rejects if reject.cause in FATAL]
    if not len(start) and {r.cause for r in start.rejects} <= {"unreadable", "too_large", "too_deep"}:
        grave = start.rejects
    if len(grave) > len(start):
        raise InputError(f"line {grave[0].offset}: {grave[0].reason}")


_MSGPACK = (".msgpack", ".mpk")
_LINES = (".jsonl", ".ndjson")
Source = Table | MessageFile


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name on any error about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def open_source(path: Path, farm: Farm, time_zone: str | None) -> list[Source]:
    """A file's readers: one, or one for each sheet of measurements in a workbook."""
    suffix = plain_name(path).suffix.lower()
    if suffix in _MSGPACK:
        return [MessageFile(path, farm, time_zone)]
    with closing(blocks(path)) as opened:
        head = next(opened, b"")
    if suffix in (".json", *_LINES) or re.match(rb'\s*(\{\s*"|\[\s*\{)', head):
        return [MessageFile(path, farm, time_zone)]
    if b"\0" in head[:1000]:
        raise InputError("it is not text; export it as CSV, xlsx or, from ASD's ViewSpec, ASCII")
    table = Table(path, partial(blocks, path), farm, time_zone)
    require_values(table.layout)
    return [table]
