"""The forecast's prior: a bucket at one depth that drains above field capacity and dries below it."""

import numpy as np

from smc_stream.agronomy import weather
from smc_stream.features import forecast_inputs as x
from smc_stream.kernels import Row, kernel
from smc_stream.records import Floats

USUAL_ET0_MM = 3.0  # a day, where there is no weather; the learned uptake makes up the difference
_DRAINS = 0.5  # of the excess, each day
_INTERCEPTED_MM = 1.5  # of a day's rain, by leaves and litter
_UPTAKE_MEMORY = 0.85  # from one dry quarter-day to the next

SERIES = [
    ("capacity", "f8"),
    ("driest", "f8"),
    ("wettest", "f8"),
    ("lost", "f8"),  # recent daily losses, and the demand that caused them
    ("demanded", "f8"),
]


@kernel
def layer_mm(depth_cm: float) -> float:
    """The thickness of soil that wets together with a probe."""
    return float(min(80 + 4.5 * np.fmax(depth_cm, 0.0), 300.0))


@kernel
def floor(field: Row, series: Row) -> float:
    """The level that drying approaches."""
    known = not (series.gravimetric_levels or np.isnan(field.wilting_point))
    return float(max(min(series.driest - 0.5, field.wilting_point if known else 0.4 * series.wettest), 0.0))


@kernel
def ceiling(field: Row, series: Row) -> float:
    """The level that a soaking leaves."""
    known = not (series.gravimetric_levels or np.isnan(field.capacity))
    return float(max(series.capacity, field.capacity if known else min(series.wettest, series.capacity + 5)))


@kernel
def _stress(field: Row, series: Row, level: float) -> float:
    """FAO-56's Ks (equation 84): uptake slows once half the available water is gone."""
    least = floor(field, series)
    return float(min(max((level - least) / (0.5 * (ceiling(field, series) - least) + 0.1), 0.0), 1.0))


@kernel
def _usual_et0_mm(inputs: Floats) -> float:
    return USUAL_ET0_MM if np.isnan(inputs[x.ET0_168]) else float(inputs[x.ET0_168])


@kernel
def observe(field: Row, series: Row, inputs: Floats, sustained: float, wetted: bool) -> None:
    """Learn the bucket's limits and rate. `sustained` is the lowest level of the last two days."""
    level = inputs[x.LEVEL]
    if series.demanded == 0:
        series.driest = series.wettest = series.capacity = level
        # Until a dry day is seen: the crop's use, spread over the root zone.
        roots_mm = 10 * (field.root_depth_cm if field.root_depth_cm > 0 else 60.0)
        share = 1.0 if not inputs[x.DEPTH_CM] * 10 > roots_mm else 0.2
        series.demanded = 1.0
        series.lost = 0.5 * share * field.crop_coefficient * 100 / roots_mm
    series.driest = min(series.driest + 0.0005, level)
    series.wettest = max(series.wettest - 0.0005, level)
    series.capacity = max(series.capacity - 0.002, sustained)  # what stays for two days is not draining
    fall = -inputs[x.CHANGE_24]
    if not wetted and not np.isnan(fall) and level + fall <= ceiling(field, series) + 1:
        et0 = _usual_et0_mm(inputs) if np.isnan(inputs[x.ET0_24]) else inputs[x.ET0_24]
        series.lost = _UPTAKE_MEMORY * series.lost + fall
        series.demanded = _UPTAKE_MEMORY * series.demanded + max(et0 * _stress(field, series, level), 0.1)
    inputs[x.UPTAKE] = max(series.lost / series.demanded, 0.0)  # points per mm of ET0
    inputs[x.AVAILABLE], inputs[x.ROOM] = level - floor(field, series), ceiling(field, series) - level


@kernel
def project(field: Row, series: Row, hour: int, inputs: Floats) -> None:
    """Fill in the outlook and both priors. Either counts the irrigation that the outlook schedules."""
    full, thickness_mm = ceiling(field, series), layer_mm(inputs[x.DEPTH_CM])
    usual_et0 = _usual_et0_mm(inputs)
    brim = max(full, series.wettest if field.capacity > 0 else series.capacity + 10)
    for prior in (x.PRIOR_NO_RAIN, x.PRIOR_EXPECTED):
        level, thirst_mm = inputs[x.LEVEL], 0.6 * inputs[x.DEFICIT_ABOVE_MM]
        for day in range(x.DAYS):
            start = hour + 24 * day
            rain_mm = inputs[x.OUTLOOK_MM + day] = weather.ahead_mm(field, weather.RAIN, start, 24)
            water_mm = weather.ahead_mm(field, weather.IRRIGATION, start, 24) * field.irrigation_efficiency
            if prior == x.PRIOR_EXPECTED and rain_mm > _INTERCEPTED_MM:
                water_mm += rain_mm - _INTERCEPTED_MM
            et0 = weather.ahead_mm(field, weather.ET0, start, 24)
            loss = inputs[x.UPTAKE] * (usual_et0 if np.isnan(et0) else et0) * _stress(field, series, level)
            level = max(level - loss - _DRAINS * max(level - full, 0.0), min(level, floor(field, series)))
            absorbed_mm = min(water_mm, thirst_mm)  # by the soil above
            thirst_mm += loss * np.fmax(inputs[x.DEPTH_CM], 0.0) / 20 - absorbed_mm
            level = min(level + 100 * (water_mm - absorbed_mm) / thickness_mm, max(level, (full + brim) / 2))
            inputs[prior + day] = level - inputs[x.LEVEL]
