"""Bytes to plain objects: JSON, lines of JSON, or msgpack, within the limits of size and nesting."""

import json
from typing import Any

import msgspec

from smc_stream.formats.problems import MAX_MESSAGE_BYTES, MAX_NESTING, MAX_RECORDS, Unusable, quote

PARSE_ERRORS = (msgspec.MsgspecError, ValueError, RecursionError, OverflowError, TypeError)
_BOM = b"\xef\xbb\xbf"
_MAX_OBJECTS = 10 * MAX_RECORDS


def is_json(payload: bytes) -> bool:
    """A msgpack map or array starts with a byte that no JSON text does."""
    return not (payload and (0x80 <= payload[0] <= 0x9F or 0xDC <= payload[0] <= 0xDF))


def parse(payload: bytes) -> Any:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise Unusable("too_large", f"the message is larger than {MAX_MESSAGE_BYTES >> 20} MiB; split it")
    text = is_json(payload)
    openings = payload.count(b"[") + payload.count(b"{") if text else len(payload)
    if text and openings > _MAX_OBJECTS:
        raise _too_many()
    try:
        document = _parse_json(payload) if text else msgspec.msgpack.decode(payload)
        if openings > MAX_NESTING:
            _check_nesting(document)
    except RecursionError:
        raise Unusable("too_deep", f"the message is nested more than {MAX_NESTING} levels deep") from None
    except PARSE_ERRORS as error:
        raise Unusable(
            "unreadable",
            f"{quote(payload[:40])} is neither JSON nor msgpack ({str(error)[:100]!a}); "
            "a LoRaWAN server must be set to send JSON",
        ) from None
    if isinstance(document, list) and len(document) > MAX_RECORDS:
        raise _too_many()
    return document


def _parse_json(payload: bytes) -> Any:
    try:
        return msgspec.json.decode(payload)
    except msgspec.DecodeError:
        return json.loads(payload)  # which also takes NaN, Infinity and a byte-order mark


def _check_nesting(document: Any) -> None:
    level = [document]
    for _ in range(MAX_NESTING + 1):
        if not (level := [item for item in level if type(item) in (dict, list)]):
            return
        level = [item for outer in level for item in (outer.values() if type(outer) is dict else outer)]
    raise RecursionError


def _too_many() -> Unusable:
    return Unusable("too_large", f"the message holds more than {MAX_RECORDS:,} records; split it")


def lines(payload: bytes) -> list[bytes]:
    """The lines of a payload that holds a message on each; otherwise none."""
    if len(payload) > MAX_MESSAGE_BYTES or payload.count(b"\n") > 2 * MAX_RECORDS or not is_json(payload):
        return []
    found = [line for line in map(bytes.strip, payload.removeprefix(_BOM).split(b"\n")) if line]
    whole = sum(line[:1] + line[-1:] in (b"{}", b"[]") for line in found)
    return found if len(found) > 1 and 2 * whole >= len(found) else []


def items(payload: bytes) -> list[bytes]:
    """The bytes of each item of an array, so that a reject need not hold the whole message."""
    try:
        codec = msgspec.json if is_json(payload) else msgspec.msgpack
        return list(map(bytes, codec.decode(payload, type=list[msgspec.Raw])))
    except PARSE_ERRORS:
        return [json.dumps(item).encode() for item in json.loads(payload)]
