"""The units that a file, a message or a profile may state, and how each becomes the record's own."""

import re
import unicodedata
from functools import lru_cache

# A value in the record's unit is offset + scale * value.
_Table = dict[str, tuple[float, float]]


def _units(*groups: tuple[str, float] | tuple[str, float, float]) -> _Table:
    return {unit: (g[2] if len(g) == 3 else 0.0, g[1]) for g in groups for unit in g[0].split()}


# Spelled as `spell` leaves them. "?" is a character that was lost when the file was saved.
_PERCENT = "% pct percent"
_TEMPERATURE = _units(("c ?c cel celsius", 1), ("f ?f fahrenheit", 5 / 9, -160 / 9), ("k kelvin", 1, -273.15))
_WATER = _units(("mm lm2 millimeters millimetres", 1), ("cm", 10), ("m", 1000), ("in inch inches", 25.4))

UNITS: dict[str, _Table] = {
    "moisture_pct": _units(
        (f"{_PERCENT} vol% %vol volpct %vv %vwc vwc%", 1), ("m3m3 m?m? cm3cm3 vv fraction frac", 100)
    ),
    "moisture_grav_pct": _units((f"{_PERCENT} wt% %ww", 1), ("gg kgkg fraction frac", 100), ("gkg", 0.1)),
    "soil_temp_c": _TEMPERATURE,
    "ec_ds_m": _units(("dsm mscm mmhoscm", 1), ("uscm ?scm", 0.001), ("msm", 0.01), ("sm", 10)),
    "battery_v": _units(("v volt volts", 1), ("mv", 0.001)),
    "rain_mm": _WATER,
    "irrigation_mm": _WATER,
    "rain_total_mm": _WATER,
    "air_temp_c": _TEMPERATURE,
    "humidity_pct": _units((f"{_PERCENT} %rh rh%", 1), ("fraction frac", 100)),
    "solar_w_m2": _units(("wm2 wm?", 1), ("kwm2 kwm?", 1000)),
    "wind_m_s": _units(
        ("ms mps meterssecond metressecond", 1),
        ("kmh kph kmhr", 1 / 3.6),
        ("mph mileshour", 0.44704),
        ("kn kt knots", 1852 / 3600),
    ),
    "depth_cm": _units(("cm", 1), ("mm", 0.1), ("m", 100), ("in inch inches", 2.54)),
    "period_h": _units(("h hours", 1), ("minutes", 1 / 60)),
    "reflectance": _units(("fraction", 1), (_PERCENT, 0.01)),
}

EXAMPLES = {
    "moisture_pct": "%, m3/m3",
    "moisture_grav_pct": "%, g/g, g/kg",
    "ec_ds_m": "dS/m, mS/cm, uS/cm, mS/m, S/m",
    "battery_v": "V, mV",
    "humidity_pct": "%, fraction",
    "solar_w_m2": "W/m2, kW/m2",
    "wind_m_s": "m/s, km/h, mph, knots",
    "depth_cm": "cm, mm, m, in",
    "period_h": "h, minutes",
    "reflectance": "fraction, %",
    **dict.fromkeys(("soil_temp_c", "air_temp_c"), "C, F, K"),
    **dict.fromkeys(("rain_mm", "irrigation_mm", "rain_total_mm"), "mm, cm, m, in"),
}


@lru_cache(maxsize=1024)
def spell(unit: str) -> str:
    """One spelling for "m³/m³", "m^3 m-3" and "m3_m3"."""
    unit = unicodedata.normalize("NFKC", unit.replace("º", "")).lower().replace("\u03bc", "u")
    return re.sub(r"deg(rees?)?|[-\u2212]1\b|[^a-z0-9%?]", "", unit.replace("\ufffd", "?"))


def linear(name: str, unit: str) -> tuple[float, float]:
    """The offset and scale that turn `unit` into the unit of `name`."""
    try:
        return UNITS[name][spell(unit)]
    except KeyError:
        raise ValueError(f"{unit!r} is not a unit of {name}; these are: {EXAMPLES[name]}") from None
