"""The part of the configuration that affects results. It travels with the records and is kept in state."""

from msgspec import Struct

from smc_stream.config.field import Field


class DeviceSetup(Struct, frozen=True, omit_defaults=True):
    silent_after_h: float | None = None
    battery_low_v: float | None = None
    outdoor: bool = False  # a spectrometer under the sky, whose water-vapour windows are masked


class FieldSetup(Struct, frozen=True, omit_defaults=True):
    field: Field = Field()
    devices: dict[str, DeviceSetup] = {}  # only those that differ from the defaults
