"""A field's settings: its soil, its crop and when to raise an alert."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct

from smc_stream.config.spelling import unknown

Percent = Annotated[float, Meta(ge=0, le=100)]
Fraction = Annotated[float, Meta(gt=0, le=1)]

# Field capacity and wilting point in percent: midpoints of FAO-56 table 19.
TEXTURES = {
    "sand": (12.0, 4.5),
    "loamy sand": (15.0, 6.5),
    "sandy loam": (23.0, 11.0),
    "loam": (25.0, 12.0),
    "silt loam": (29.0, 15.0),
    "silt": (32.0, 17.0),
    "silty clay loam": (33.5, 20.5),
    "silty clay": (36.0, 23.0),
    "clay": (36.0, 22.0),
}

# Allowed depletion and root depth in cm, from FAO-56 table 22. The depth is the low end of each range,
# which the table advises for irrigation scheduling.
CROPS = {
    "almond": (0.40, 100.0),
    "cotton": (0.65, 100.0),
    "lettuce": (0.30, 30.0),
    "maize": (0.55, 100.0),
    "potato": (0.35, 40.0),
    "soybean": (0.50, 60.0),
    "tomato": (0.40, 70.0),
    "wine grape": (0.45, 100.0),
    "winter wheat": (0.55, 150.0),
}


class Soil(Struct, frozen=True):
    """A field's numbers, with texture and crop names looked up. None means not known."""

    field_capacity_pct: float | None
    wilting_point_pct: float | None
    root_depth_cm: float | None
    refill_pct: float | None
    plain_threshold: bool  # the refill point is dry_below_pct


class Field(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A `[fields.NAME]` table of farm.toml."""

    weather: str | None = None
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    elevation_m: Annotated[float, Meta(ge=-500, le=6000)] = 0.0
    time_zone: str | None = None
    texture: str | None = None
    field_capacity_pct: Percent | None = None
    wilting_point_pct: Percent | None = None
    max_moisture_pct: Percent | None = None
    bulk_density_g_cm3: Annotated[float, Meta(gt=0, le=2.65)] | None = None
    crop: str | None = None
    crop_coefficient: Annotated[float, Meta(gt=0, le=2)] = 1.0
    root_depth_cm: Annotated[float, Meta(gt=0, le=1000)] | None = None
    allowed_depletion: Fraction | None = None
    irrigation_efficiency: Fraction = 0.85
    dry_below_pct: Percent | None = None
    wet_above_pct: Percent | None = None
    clear_margin_pct: Annotated[float, Meta(gt=0, le=50)] = 2.0
    hold_h: Annotated[float, Meta(ge=0, le=168)] = 2.0
    dry_soon_h: Annotated[float, Meta(ge=0, le=168)] = 72.0
    forecast_every_h: int = 6

    def __post_init__(self) -> None:
        if self.time_zone is not None:
            check_time_zone(self.time_zone)
        if self.forecast_every_h not in (6, 12, 24):
            raise ValueError("forecast_every_h must be 6, 12 or 24")
        for name in (
            "field_capacity_pct",
            "wilting_point_pct",
            "dry_below_pct",
            "wet_above_pct",
            "max_moisture_pct",
        ):
            if (value := getattr(self, name)) is not None and 0 < value < 1:
                raise ValueError(f"{name} is {value:g}, but it is a percentage: for 30% write 30")
        if self.root_depth_cm is not None and self.root_depth_cm < 3:
            raise ValueError(f"root_depth_cm is {self.root_depth_cm:g}, but it is in cm: for 0.6 m write 60")
        soil = self.soil()
        capacity, wilting = soil.field_capacity_pct, soil.wilting_point_pct
        if capacity is not None and wilting is not None and wilting >= capacity:
            raise ValueError(f"the wilting point ({wilting:g}%) must be below field capacity ({capacity:g}%)")
        if self.wet_above_pct is not None and self.wet_above_pct <= (soil.refill_pct or 0):
            raise ValueError("wet_above_pct must be above the level at which the field is dry")

    def soil(self) -> Soil:
        """Numbers win over names."""
        capacity, wilting = _look_up("texture", self.texture, TEXTURES)
        depletion, roots = _look_up("crop", self.crop, CROPS)
        capacity = self.field_capacity_pct or capacity
        wilting = wilting if self.wilting_point_pct is None else self.wilting_point_pct
        refill = self.dry_below_pct
        if refill is None and capacity is not None and wilting is not None:
            refill = capacity - (self.allowed_depletion or depletion or 0.5) * (capacity - wilting)
        return Soil(capacity, wilting, self.root_depth_cm or roots, refill, self.dry_below_pct is not None)


def check_time_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Berlin or UTC") from None


def _look_up(
    key: str, name: str | None, table: dict[str, tuple[float, float]]
) -> tuple[float, float] | tuple[None, None]:
    if name is None:
        return None, None
    spelled = " ".join(name.lower().replace("_", " ").replace("-", " ").split())
    if spelled not in table:
        raise ValueError(f"{unknown(key, name, table)}; or give its numbers")
    return table[spelled]
