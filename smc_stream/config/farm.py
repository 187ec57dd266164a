"""farm.toml: the registry of fields and devices."""

import tomllib
from pathlib import Path

import msgspec
from msgspec import Struct

from smc_stream.config.field import Field
from smc_stream.errors import InputError


class Device(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[devices.NAME]` table."""

    field: str | None = None
    depth_cm: float | None = None


class Farm(Struct, frozen=True, forbid_unknown_fields=True):
    fields: dict[str, Field] = {}
    devices: dict[str, Device] = {}


def load_farm(path: Path | None) -> Farm:
    """Read farm.toml. Without a path, everything takes its default."""
    if path is None:
        return Farm()
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Farm)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None
