"""Weather with daily and yearly cycles, and an outlook that gets worse with distance."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from smc_stream.records import Batch, Kind
from smc_stream.simulator.plots import HISTORY
from smc_stream.times import DAY, HOUR, to_datetime

_SOLAR_OFFSET_H = 1.5  # both sites lie near 22 degrees east
_OUTLOOK_DAYS = 7

# Rain in mm, by days from the end of HISTORY: a storm, a dry spell, and a shower still to come.
_SCRIPTED_RAIN_MM = {-15: 26.0, **dict.fromkeys(range(-14, 4), 0.0), 4: 16.0}


class Air(NamedTuple):
    """The weather of one step."""

    rain_mm: float
    air_temp_c: float
    humidity_pct: float
    solar_w_m2: float
    wind_m_s: float


class _Day(NamedTuple):
    rain_mm: float
    rain_from_h: int
    rain_for_h: int
    clearness: float
    warmth_c: float
    wind_m_s: float


class Weather:
    """A function of seed and time. The site is in whichever hemisphere has summer at the end of HISTORY."""

    def __init__(self, seed: int, start: int):
        self._seed, self._last_day = seed, (start + HISTORY) // DAY
        northern = 4 <= to_datetime(start + HISTORY).month <= 9
        self.latitude, self.time_zone = (37.0, "Europe/Athens") if northern else (-33.5, "Africa/Maseru")
        self._day = cache(self._draw_day)

    def at(self, time: int, step_h: float) -> Air:
        """The weather of the step that ends at `time`."""
        number, into_day = divmod(time - round(step_h * HOUR / 2), DAY)
        day, hour = self._day(number), into_day / HOUR
        raining = day.rain_mm > 0 and 0 <= hour - day.rain_from_h < day.rain_for_h
        year = 2 * math.pi * (number % 365.25) / 365.25
        declination, latitude = 0.409 * math.sin(year - 1.39), math.radians(self.latitude)  # FAO-56 eq. 24
        sun = math.sin(latitude) * math.sin(declination)
        sun -= math.cos(latitude) * math.cos(declination) * math.cos((hour + _SOLAR_OFFSET_H) * math.pi / 12)
        summer = -math.cos(year - 0.35) * math.copysign(1, latitude)
        afternoon = math.cos((hour + _SOLAR_OFFSET_H - 15) * math.pi / 12)
        warmth_c = np.interp(hour, (0, 24), (day.warmth_c, self._day(number + 1).warmth_c))
        return Air(
            rain_mm=day.rain_mm / day.rain_for_h * step_h if raining else 0.0,
            air_temp_c=16 + 7 * summer + 9 * day.clearness * afternoon + float(warmth_c),
            humidity_pct=96.0 if raining else 92 - day.clearness * (38 + 22 * afternoon),
            solar_w_m2=1367 * day.clearness * max(sun, 0),
            wind_m_s=day.wind_m_s * (1 + 0.4 * afternoon),
        )

    def outlook(self, time: int, device: str) -> Batch:
        """The next seven days, as issued at a midnight."""
        rng = np.random.default_rng([self._seed, 1, time // DAY])
        lead = np.arange(1, _OUTLOOK_DAYS + 1)
        hours = range(1, 24 * _OUTLOOK_DAYS + 1)
        truth = np.array([self.at(time + hour * HOUR, 1) for hour in hours]).reshape(_OUTLOOK_DAYS, 24, -1)
        means = dict(zip(Air._fields, truth.mean(axis=1).T, strict=True))
        false_mm = rng.exponential(3, len(lead)) * (rng.random(len(lead)) < 0.02 * lead)
        means["rain_mm"] = 24 * means["rain_mm"] * rng.lognormal(0, 0.1 + 0.06 * lead) + false_mm
        means["air_temp_c"] += rng.normal(0, 0.3 * lead)
        values = {name: column.round(1) for name, column in means.items()}
        return Batch.of(
            len(lead), kind=Kind.OUTLOOK, device=device, valid_time=time + lead * DAY, period_h=24, **values
        )

    def _draw_day(self, number: int) -> _Day:
        rng = np.random.default_rng([self._seed, 0, number])
        chance, amount_mm = rng.random(), 1 + rng.exponential(8)
        rain_mm = _SCRIPTED_RAIN_MM.get(number - self._last_day, amount_mm if chance < 0.14 else 0.0)
        return _Day(
            rain_mm,
            rain_from_h=int(rng.integers(18)),
            rain_for_h=int(rng.integers(3, 7)),
            clearness=rng.uniform(0.3, 0.45) if rain_mm else rng.uniform(0.6, 0.75),
            warmth_c=rng.normal(0, 1.5),
            wind_m_s=rng.uniform(1, 2.5),
        )


def reference_et_mm(air: Air, step_h: float) -> float:
    """Hargreaves' radiation formula (1975), at 2.45 MJ to evaporate a millimetre."""
    return 0.0135 * (air.air_temp_c + 17.8) * air.solar_w_m2 * step_h * 0.0036 / 2.45
