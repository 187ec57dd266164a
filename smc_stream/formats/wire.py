"""The quick way from a well-formed native message to its records. Any other message raises."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from smc_stream.config import Farm
from smc_stream.formats.native import Record, pack_spectrum
from smc_stream.formats.payloads import unchanged_name
from smc_stream.formats.problems import MAX_MESSAGE_BYTES
from smc_stream.records import MAX_BANDS, VALUES

LONG_BYTES = 8000  # from here on a message is worth loading Numba for

_MSGPACK_FLOATS = {0xCA: ">f4", 0xCB: ">f8"}
_OPENING = re.compile(rb"\s*:\s*\[")
_bands = msgspec.msgpack.Decoder(list[float | None] | bytes).decode


class _FromMsgpack(Record):
    reflectance: Raw = Raw()


from_json = msgspec.json.Decoder(Record | list[Record]).decode
from_msgpack = msgspec.msgpack.Decoder(_FromMsgpack | list[_FromMsgpack]).decode


class Spectra:
    """Packs the spectra of one run of messages, whose axis is seldom other than the last one."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        self._raw: Any = None
        self._axis = b""
        self.used = False

    def pack(self, record: Record, *, is_json: bool) -> None:
        if (raw := record.wavelengths_nm) != self._raw:
            self._raw, self._axis = raw, _axis(bytes(raw), is_json) if raw else b""
        if not is_json:
            record.reflectance = _msgpack_bands(record.reflectance)
            if not record.reflectance:
                raise ValueError
        pack_spectrum(record, self._axis, self._farm)
        self.used = True


@lru_cache(maxsize=16)
def _axis(raw: bytes, is_json: bool) -> bytes:
    if len(raw) > 40 * MAX_BANDS:
        raise ValueError
    axis = (msgspec.json if is_json else msgspec.msgpack).decode(raw, type=list[float])
    return np.array(axis, "<f8").tobytes()


def _msgpack_bands(raw: Any) -> Any:
    """An array of floats is a tag and a number over and over, which NumPy can read where it lies."""
    view = memoryview(raw)
    if len(view) > 2000 and view[0] == 0xDC and (dtype := _MSGPACK_FLOATS.get(view[3])):
        count, stride = view[1] << 8 | view[2], 1 + int(dtype[-1])
        if len(view) == 3 + count * stride and bytes(view)[3::stride].count(view[3]) == count:
            with np.errstate(all="ignore"):
                return np.ndarray(count, dtype, view, 4, (stride,)).astype("<f4").tobytes()
    return _bands(raw)


def from_long_json(payload: bytes) -> Record | list[Record]:
    """Like `from_json`, but a lone record's two arrays are lifted out before msgspec walks through them."""
    if len(payload) > MAX_MESSAGE_BYTES:
        raise ValueError
    if payload[0] == ord("{") and (bands := _array(payload, b'"reflectance"')):
        out = np.empty(MAX_BANDS, np.float32)
        if (count := _read_numbers()(np.frombuffer(payload, np.uint8), *bands, out)) > 0:
            rest = payload[: bands[0]] + payload[bands[1] :]
            axis = _array(rest, b'"wavelengths_nm"')
            record = from_json(rest[: axis[0]] + rest[axis[1] :] if axis else rest)
            # Unless both are now empty, the keys were found in some other place.
            if (
                type(record) is Record
                and record.reflectance == []
                and (not axis or record.wavelengths_nm == _EMPTY)
            ):
                record.reflectance = out[:count].tobytes()
                if axis:
                    record.wavelengths_nm = Raw(rest[axis[0] - 1 : axis[1] + 1])
                return record
    return from_json(payload)


_EMPTY = Raw(b"[]")


def _array(text: bytes, key: bytes) -> tuple[int, int] | None:
    """From after the "[" of a key's array to its first "]"."""
    opening = (at := text.find(key)) > 0 and _OPENING.match(text, at + len(key))
    return (opening.end(), end) if opening and (end := text.find(b"]", opening.end())) > 0 else None


@cache
def _read_numbers() -> Callable[..., int]:
    from smc_stream.formats.long_arrays import read_numbers

    return read_numbers


def from_loose(document: dict[Any, Any]) -> Record | None:
    """A record that is well formed but for nulls, other spellings and keys that mean nothing to us."""
    if len(document) > 100 or (names := _names(tuple(document))) is None:
        return None
    values = {name: value for key, name in names if (value := document[key]) is not None}
    try:
        return None if values.keys().isdisjoint(VALUES) else msgspec.convert(values, Record)
    except msgspec.ValidationError:
        return None


@lru_cache(maxsize=256)
def _names(keys: tuple[Any, ...]) -> list[tuple[str, str]] | None:
    names = [(key, name) for key in keys if (name := unchanged_name(key)) != ""]
    distinct = {name for _, name in names}
    if len(distinct) < len(names) or not distinct <= set(Record.__struct_fields__) - {"reflectance"}:
        return None
    return [(key, name) for key, name in names if name and name != "wavelengths_nm"]
