"""What a forecast is made from: one vector of numbers per series and issue time. NaN means not known.

Moisture is in points, water in millimetres, and a `change` is from that many hours ago to now.
"""

from enum import IntEnum

import numpy as np

DAYS = 7
HORIZONS_H = tuple(24 * (day + 1) for day in range(DAYS))
SCENARIOS = ("no_rain", "expected")
NO_RAIN, EXPECTED = range(2)

_SINGLE = """
    level to_clean to_day_mean daily_cycle to_annual_cycle annual_trend noise
    change_1 change_6 change_24 change_48 change_72 change_168
    available room uptake depth_cm above above_change_24 below below_change_24 deficit_above_mm
    soil_temp_c year_sin year_cos hour season
    et0_24 et0_168 rain_6 rain_24 rain_72 rain_168
""".split()  # noqa: SIM905
# One for each day ahead: the outlook's rain on that day, and the water balance's change by then.
_DAILY = ("outlook_mm", "prior_no_rain", "prior_expected")

NAMES = (*_SINGLE, *(f"{name}_{hours}" for name in _DAILY for hours in HORIZONS_H))
(
    LEVEL, TO_CLEAN, TO_DAY_MEAN, DAILY_CYCLE, TO_ANNUAL_CYCLE, ANNUAL_TREND, NOISE,
    CHANGE_1, CHANGE_6, CHANGE_24, CHANGE_48, CHANGE_72, CHANGE_168,
    AVAILABLE, ROOM, UPTAKE, DEPTH_CM, ABOVE, ABOVE_CHANGE_24, BELOW, BELOW_CHANGE_24, DEFICIT_ABOVE_MM,
    SOIL_TEMP_C, YEAR_SIN, YEAR_COS, HOUR, SEASON,
    ET0_24, ET0_168, RAIN_6, RAIN_24, RAIN_72, RAIN_168,
) = range(len(_SINGLE))  # fmt: skip
OUTLOOK_MM, PRIOR_NO_RAIN, PRIOR_EXPECTED = range(len(_SINGLE), len(NAMES), DAYS)


class Outcome(IntEnum):
    """What came between a forecast and its valid time."""

    DRY = 0
    RAINED = 1
    WETTED = 2  # by rain or irrigation: with no gauge there is no telling
    IRRIGATED = 3  # or the probe was disturbed


ISSUE = np.dtype(
    [
        ("record", "i8"),  # the reading that set it off
        ("series", "i8"),
        ("forecaster", "i8"),
        ("time", "i8"),
        ("shown", "?"),
        ("most", "f8"),  # the highest possible value
        ("inputs", "f8", len(NAMES)),
        ("since", "i1", DAYS),  # the Outcome of each earlier forecast that is valid now
        # Changes from LEVEL, by scenario and day:
        ("online", "f8", (2, DAYS)),
        ("stack", "f8", (2, DAYS)),
        # And what is published:
        ("moisture", "f8", (2, DAYS)),
        ("low", "f8", (2, DAYS)),
        ("high", "f8", (2, DAYS)),
    ]
)
