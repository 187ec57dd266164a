"""Messages to a batch of records."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from smc_stream.config import Farm
from smc_stream.formats import documents, lorawan, packed, senml
from smc_stream.formats.checks import faults, number_parts, sort_into_kinds
from smc_stream.formats.native import Record, pack_spectrum, parse_axis, to_batch
from smc_stream.formats.problems import MAX_MESSAGE_BYTES, MAX_RECORDS, Unusable, quote
from smc_stream.formats.reader import Reader
from smc_stream.records import Batch, Reject
from smc_stream.times import now


class Message(NamedTuple):
    payload: bytes
    source: str
    offset: int
    received: int
    hint: str = ""  # Kafka's `event` header or key, an MQTT topic, or HTTP's `?event=`


class Decoded(NamedTuple):
    batch: Batch
    ignored: int  # events that hold no data, such as joins


_from_json = msgspec.json.Decoder(Record | list[Record]).decode
_from_msgpack = msgspec.msgpack.Decoder(Record | list[Record]).decode


def decode(messages: Sequence[Message], farm: Farm) -> Decoded:
    """Read messages of any supported format. What cannot be used is in the batch's rejects."""
    return Decoder(farm).decode(messages)


class Decoder:
    """Decodes one call's messages. With a `reader`, they are lines of one file, and share its context."""

    def __init__(self, farm: Farm, reader: Reader | None = None) -> None:
        self._farm = farm
        self._reader = reader
        self._messages: Sequence[Message] = ()
        self._records: list[Record] = []
        self._owners: list[int] = []  # each record's message
        self._items: dict[int, int] = {}  # a record's place in an array, where that is not obvious
        self._originals: dict[int, list[bytes]] = {}
        self._rejects: list[tuple[int, Reject]] = []
        self._ignored = 0
        self._spectra = self._general = self._several = False
        self._axis: tuple[Any, bytes] = (None, b"")

    def decode(self, messages: Sequence[Message]) -> Decoded:
        self._messages = messages
        batches = []
        records, owners, profiled = self._records, self._owners, self._farm.profiled
        for index, message in enumerate(messages):
            payload = message[0]
            # The usual message, one well-formed native record, never leaves this block.
            try:
                if len(payload) > MAX_MESSAGE_BYTES:
                    raise ValueError
                text = payload[0] < 0x80
                record = _from_json(payload) if text else _from_msgpack(payload)
                if type(record) is Record and record.device not in profiled:
                    if record.reflectance:
                        self._pack(record, text)
                    records.append(record)
                    owners.append(index)
                    continue
                if type(record) is list and self._take_array(record, index, text):
                    continue
            except (*documents.PARSE_ERRORS, IndexError):
                pass
            if packed.is_packed(payload):
                batches += [self._flush(), self._unpack(index)]
            else:
                self._read(index)
        if records or not batches:
            batches.append(self._flush())
        batch = Batch.concat([batch for batch in batches if len(batch)] or batches[:1])
        if self._rejects:
            self._number_rejects(batch)
        return Decoded(batch, self._ignored)

    def _pack(self, record: Record, text: bool) -> None:
        if (raw := record.wavelengths_nm) != self._axis[0]:
            self._axis = raw, parse_axis(bytes(raw), text) if raw else b""
        pack_spectrum(record, self._axis[1], self._farm)
        self._spectra = True

    def _take_array(self, array: list[Record], index: int, text: bool) -> bool:
        if not 0 < len(array) <= MAX_RECORDS or not self._farm.profiled.isdisjoint([r.device for r in array]):
            return False
        for record in array:
            if record.reflectance:
                self._pack(record, text)
        self._items.update(enumerate(range(len(array)), len(self._records)))
        self._records += array
        self._owners += [index] * len(array)
        self._several = True
        return True

    def _read(self, index: int) -> None:
        """The general path, which also finds out what is wrong with a message."""
        self._spectra = self._general = self._several = True
        payload, _, _, received, hint = self._messages[index]
        reader = self._reader or Reader(self._farm, received=received, hint=hint)
        loaders: Sequence[Callable[[], Any]]
        try:
            document = documents.parse(payload)
            if not isinstance(document, list) or not document or senml.is_pack(document):
                self._read_item(reader, document, index, None)
                return
            loaders = [partial(document.__getitem__, item) for item in range(len(document))]
        except Unusable as problem:
            if problem.cause != "unreadable" or not (lines := documents.lines(payload)):
                self._reject(index, problem, payload[:MAX_MESSAGE_BYTES])
                return
            self._originals[index] = lines
            loaders = [partial(documents.parse, line) for line in lines]
        for item, load in enumerate(loaders):
            try:
                self._read_item(reader, load(), index, item)
            except Unusable as problem:
                self._reject(index, problem, self._original(index, item))

    def _read_item(self, reader: Reader, document: Any, index: int, item: int | None) -> None:
        records = read_document(reader, document)
        self._ignored += not records
        if item is not None:
            self._items.update(
                dict.fromkeys(range(len(self._records), len(self._records) + len(records)), item)
            )
        self._records += records
        self._owners += [index] * len(records)

    def _flush(self) -> Batch:
        """Check the records gathered so far, and give them their kinds and origins."""
        batch = to_batch(self._records, spectra=self._spectra, uplinks=self._general)
        if not self._records:
            return batch
        _, sources, offsets, arrivals, _ = zip(*self._messages, strict=True)
        owners = np.fromiter(self._owners, np.int64, len(batch))
        batch.source = np.fromiter(sources, object, len(sources))[owners]
        batch.offset = np.fromiter(offsets, np.int64, len(offsets))[owners]
        batch.received = np.fromiter(arrivals, np.int64, len(arrivals))[owners]
        arrival = batch.received if all(arrivals) else np.where(batch.received, batch.received, now())
        if bad := faults(batch, arrival):
            places = {(self._owners[row], self._items.get(row)): bad[row] for row in sorted(bad)}
            for (index, item), problem in places.items():
                self._reject(index, problem, self._original(index, item))
            good = np.delete(np.arange(len(batch)), list(bad))
            batch, owners = batch.take(good), owners[good]
        batch, origin = sort_into_kinds(batch)
        if origin is not None:
            for row in np.setdiff1d(np.arange(len(owners)), origin).tolist():
                row = int(good[row]) if bad else row
                problem = Unusable("no_values", _NO_VALUES, self._records[row].device)
                self._reject(
                    self._owners[row], problem, self._original(self._owners[row], self._items.get(row))
                )
            owners = owners[origin]
        if origin is not None or self._several:
            batch.part = number_parts(owners)
        self._records.clear()
        self._owners.clear()
        self._items.clear()
        return batch

    def _unpack(self, index: int) -> Batch:
        message = self._messages[index]
        try:
            batch = packed.unpack(message.payload)
        except Unusable as problem:
            self._reject(index, problem, message.payload[:MAX_MESSAGE_BYTES])
            return Batch.of()
        self._rejects += [(index, reject) for reject in batch.rejects]
        self._ignored += not len(batch) and not batch.rejects
        batch.rejects = []
        if bad := faults(batch, message.received or now()):
            for row in sorted(bad):
                self._reject(index, bad[row], batch.take(slice(row, row + 1)).to_bytes())
            batch = batch.take(np.delete(np.arange(len(batch)), list(bad)))
        batch.source.fill(message.source)
        batch.offset[:], batch.received[:] = message.offset, message.received
        batch.part = np.arange(len(batch))
        return batch

    def _original(self, index: int, item: int | None) -> bytes:
        payload = self._messages[index].payload
        if item is None:
            return payload
        if index not in self._originals:
            self._originals[index] = documents.items(payload)
        return self._originals[index][item]

    def _reject(self, index: int, problem: Unusable, original: bytes) -> None:
        period = self._farm.period(problem.device, self._messages[index].received or now())
        field = (period and period.placement.field) or ""
        reject = Reject(0, "", 0, 0, problem.cause, str(problem), original, field, problem.device)
        self._rejects.append((index, reject))

    def _number_rejects(self, batch: Batch) -> None:
        """Give rejects their message's origin, and the parts that follow those of its records."""
        origins = zip(batch.source.tolist(), batch.offset.tolist(), strict=True)
        last_parts = dict(zip(origins, batch.part.tolist(), strict=True))
        for index, reject in sorted(self._rejects, key=lambda pair: pair[0]):
            _, source, offset, received, _ = self._messages[index]
            part = last_parts[source, offset] = last_parts.get((source, offset), -1) + 1
            batch.rejects.append(
                msgspec.structs.replace(reject, time=received, source=source, offset=offset, part=part)
            )


_DOWNLINK_TOPICS = ("/command/down", "/down/push", "/down/replace")
_NO_VALUES = "the record holds no measurement, such as moisture_pct, rain_mm or reflectance"


def read_document(reader: Reader, document: Any) -> list[Record]:
    """The records of one parsed message, whatever its format; none if it holds no data."""
    if document == []:
        return []
    if senml.is_pack(document):
        return senml.read_pack(reader, document)
    if not isinstance(document, dict):
        raise Unusable("not_a_record", f"a record is an object with named values, not {quote(document)}")
    if lorawan.is_event(document):
        return lorawan.read_event(reader, document)
    if reader.hint.endswith(_DOWNLINK_TOPICS):
        return []
    return reader.read(document)
