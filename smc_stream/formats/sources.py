"""Tells what kind of file a path holds, and opens it with the reader for that kind."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from smc_stream.config import Farm
from smc_stream.errors import InputError
from smc_stream.formats import documents, workbooks
from smc_stream.formats.checks import Fractions
from smc_stream.formats.headers import HEAD_LINES
from smc_stream.formats.layout import NoMeasurements, file_device, find_layout
from smc_stream.formats.messages import Decoder, Message
from smc_stream.formats.problems import FATAL, MAX_MESSAGE_BYTES, Unusable, listing
from smc_stream.formats.reader import Reader
from smc_stream.formats.scans import Scans, header_line
from smc_stream.formats.streams import (
    Blocks,
    blocks,
    check_expansion,
    check_start,
    first_block,
    open_bytes,
    plain_name,
    string_blocks,
)
from smc_stream.formats.tables import Table
from smc_stream.records import Batch

log = logging.getLogger(__name__)

MAX_WORKBOOK_BYTES = 128 << 20
_UNITLESS = re.compile(rb'"soil_moisture": ?"?(\d{1,3}(?:\.\d{1,20})?)')


class MessageFile:
    """A file with a message on each line, or with one message."""

    def __init__(self, path: Path, farm: Farm, time_zone: str | None) -> None:
        self._path, self._farm = path, farm
        self._fractions = Fractions()
        self.reader = Reader(farm, time_zone, file_device(path, farm))

    def messages(self, source: str) -> Iterator[list[Message]]:
        for messages in self._messages(source):
            stated = _UNITLESS.findall(b"".join(message.payload for message in messages))
            self._fractions.add(np.array(stated, float))
            yield messages
        declared = any(v.path == "soil_moisture" for p in self._farm.profiles.values() for v in p.values)
        if self._fractions and not declared:
            raise InputError(
                "soil_moisture states no unit, and lies between 0 and 1 as if it were a fraction rather than "
                "percent; name it moisture_m3_m3 or moisture_pct, or declare its unit in a profile"
            )

    def _messages(self, source: str) -> Iterator[list[Message]]:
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
            batch = Decoder(messages, self._farm, self.reader).decode().batch
            if not number:
                _refuse_if_hopeless(batch)
            yield batch

    def _is_one_message(self) -> bool:
        suffix = plain_name(self._path).suffix.lower()
        if suffix in _MSGPACK:
            return True
        first, _, rest = first_block(self._path).strip().partition(b"\n")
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
        raise Unusable(grave[0].cause, f"line {grave[0].offset}: {grave[0].reason}")


_MSGPACK = (".msgpack", ".mpk")
_LINES = (".jsonl", ".ndjson")
Source = Table | Scans | MessageFile


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name on any error about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def open_source(path: Path, farm: Farm, time_zone: str | None) -> list[Source]:
    """A file's readers: one, or one for each sheet of measurements in a workbook."""
    check_start(path)
    suffix = plain_name(path).suffix.lower()
    with open_bytes(path) as file:
        start = file.read(4)
        if start == b"PK\3\4":
            return _open_workbook(path, start + file.read(MAX_WORKBOOK_BYTES), farm, time_zone)
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError("it is an old or password-protected Excel file; save it as plain xlsx or CSV")
    if suffix in (".json", *_LINES, *_MSGPACK) or re.match(rb'\s*(\{\s*"|\[\s*\{)', first_block(path)):
        return [MessageFile(path, farm, time_zone)]
    return [_open_text(path, partial(blocks, path), farm, time_zone)]


def _open_text(path: Path, blocks: Blocks, farm: Farm, time_zone: str | None) -> Table | Scans:
    with closing(blocks()) as opened:
        head = next(opened, b"")
    if len(re.findall(rb"[\1-\10\16-\32]|\xef\xbf\xbd", head[:1000])) > 100:
        raise InputError("it is not text; export it as CSV, xlsx or, from ASD's ViewSpec, ASCII")
    lines = head.decode().split("\n", HEAD_LINES)[:HEAD_LINES]
    if header_line(lines) is not None:
        return Scans(path, blocks(), farm, time_zone)
    return Table(find_layout(lines, path, farm), blocks, farm, time_zone)


def _open_workbook(path: Path, content: bytes, farm: Farm, time_zone: str | None) -> list[Source]:
    try:
        if len(content) > MAX_WORKBOOK_BYTES:
            raise ValueError(f"it is a workbook of over {MAX_WORKBOOK_BYTES >> 20} MiB; save it as CSV")
        size, percent_cells = workbooks.measure(content)
        check_expansion(size, len(content))
        sheets = workbooks.sheets(content)
    except ValueError as error:
        raise InputError(str(error)) from None
    sources: list[Source] = []
    refusals = {}
    for sheet, text in sheets.items():
        try:
            if text.strip():
                sources.append(source := _open_text(path, partial(string_blocks, text), farm, time_zone))
                if isinstance(source, Table):
                    source.sheet, source.percent_cells = sheet, percent_cells
        except NoMeasurements as error:
            refusals[sheet] = error
    if not sources:
        reasons = [f"sheet {sheet!r}: {error}" for sheet, error in refusals.items()]
        layouts = (error.layout for error in refusals.values() if error.layout)
        raise NoMeasurements("; ".join(reasons[:3]) or "it is empty", next(layouts, None))
    if refusals:
        log.warning("%s: no measurements in the sheets %s", path, listing(list(refusals)))
    return sources
