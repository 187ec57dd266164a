"""Flags values that cannot be right. Every rule looks only backwards.

It copies each record's `raw` values to `values`, with NaN for those that are excluded.
"""

import numpy as np

from smc_stream import records as r
from smc_stream.kernels import Row, Rows, kernel
from smc_stream.preprocess import flags as f
from smc_stream.preprocess.gauge import count_rain
from smc_stream.preprocess.identity import LATE, LIVE
from smc_stream.records import Kind
from smc_stream.times import DAY, HOUR

LIMITS = {
    "moisture_pct": (0, 100),  # and the field's own limit, for probes
    "moisture_grav_pct": (0, 300),
    "soil_temp_c": (-50, 80),
    "ec_ds_m": (0, 100),
    "battery_v": (0, 60),
    "rain_mm": (0, 1000),
    "irrigation_mm": (0, 500),
    "rain_total_mm": (0, 1e6),
    "air_temp_c": (-70, 60),
    "humidity_pct": (0, 105),  # sensors overshoot in fog
    "solar_w_m2": (-20, 1800),  # and read just below 0 at night
    "wind_m_s": (0, 90),
}
_LIMITS = np.array([LIMITS[name] for name in r.VALUES], float)
_SENTINELS = np.array([99999, 65535, 9999, 7999, 6999, 6553.5, 3276.7, 999.9, 655.35, 327.67])  # either sign

_SPIKE_PCT = 5.0  # a change of this, plus a point for each hour passed, needs rain or a second reading
_IN_AIR_PCT = 3.0  # what a probe reads out of the ground
_THAWING_C = 1.0  # up to here, ice may still lower a reading

FIELD = [("watered_at", "i8"), ("water_mm", "f8"), ("fresh_mm", "f8"), ("rose_at", "i8"), ("probed_at", "i8")]
SERIES = [
    ("gravimetric", "?"),
    ("good", "f8"),
    ("good_at", "i8"),
    ("good_ec", "f8"),
    ("suspect", "f8"),  # the other side of the last jump: a flagged spike, or the level before a rise
    ("collapsed", "?"),
    ("soil_temp", "f8"),
    ("soil_temp_at", "i8"),
    ("flat_since", "i8"),
    ("flat_water_mm", "f8"),
]


@kernel
def _check_limits(field: Row, record: Row) -> None:
    for k in range(len(record.raw)):
        value = record.values[k] = record.raw[k]
        if np.isnan(value):
            continue
        probe = k == r.MOISTURE and record.kind == Kind.SOIL
        if np.isinf(value):
            record.flags[k] = f.FAILED_READ
        elif not _LIMITS[k, 0] <= value <= (field.max_moisture_pct if probe else _LIMITS[k, 1]):
            record.flags[k] = f.RANGE
        if abs(value) > 300:
            for sentinel in _SENTINELS:
                if abs(abs(value) - sentinel) < 1e-4:
                    record.flags[k] = f.SENTINEL
        if record.flags[k]:
            record.values[k] = np.nan


@kernel
def _has_collapsed(series: Row, record: Row, value: float) -> bool:
    """A probe that is unplugged or pulled out falls at once to about nothing, and stays there."""
    ec = record.values[r.EC]
    if value == 0 and not series.good <= 1:
        return True
    sudden = series.collapsed or record.time - series.good_at <= DAY
    in_air = value <= _IN_AIR_PCT and series.good - value > _SPIKE_PCT + 2
    return bool(sudden and (in_air or (ec == 0 and series.good_ec >= 0.02 and value < series.good / 2)))


@kernel
def _fresh_water_mm(field: Row, time: int) -> float:
    """Rain and irrigation, fading over the hours in which they reach a probe."""
    return float(field.fresh_mm * np.exp(-max(time - field.watered_at, 0) / (3 * HOUR)))


@kernel
def _check_moisture(field: Row, series: Row, record: Row, value: float) -> int:
    """The flags of a probe's live reading."""
    if series.good_at == 0 or series.gravimetric != record.gravimetric:
        series.gravimetric, series.good, series.suspect = record.gravimetric, np.nan, np.nan
    if record.soil_temp <= 0:
        return f.FROZEN
    series.collapsed = _has_collapsed(series, record, value)
    if series.collapsed:
        return f.FAILED_READ

    change, elapsed = value - series.good, record.time - series.good_at
    if not record.depth_cm > 30:
        field.probed_at = max(field.probed_at, record.time)
    if change >= 1:
        field.rose_at = max(field.rose_at, record.time)
    watered = change > 0 and field.watered_at > series.good_at - DAY
    explained = watered and change < _SPIKE_PCT + _fresh_water_mm(
        field, series.good_at
    )  # a point for each mm
    # It is no spike if the last reading was the same, or if it returns from one that rain let through.
    confirmed = abs(value - series.suspect) < abs(change)
    series.suspect = np.nan
    if abs(change) > _SPIKE_PCT + elapsed / HOUR and not explained and not confirmed:
        series.suspect = value
        return f.SPIKE

    if change > _SPIKE_PCT:
        series.suspect = series.good
    if change != 0:
        series.flat_since, series.flat_water_mm = record.time, field.water_mm
    series.good, series.good_at, series.good_ec = value, record.time, record.values[r.EC]
    # Deep probes sit still for days, so a short plateau counts only if it lasts through a soaking.
    soaked = record.depth_cm <= 10 and field.water_mm - series.flat_water_mm >= 20
    if record.time - series.flat_since >= (DAY if soaked else 14 * DAY):
        return f.PLATEAU
    gauged = record.time - field.gauge_at < DAY
    return f.UNEXPLAINED_RISE if change > _SPIKE_PCT and gauged and not watered else 0


@kernel
def _take_moisture(field: Row, series: Row, record: Row) -> None:
    """Set the record's one `moisture`, which is volumetric wherever that can be known."""
    column = r.MOISTURE_GRAV if np.isnan(record.raw[r.MOISTURE]) else r.MOISTURE
    value = record.values[column]
    if column == r.MOISTURE_GRAV:
        record.gravimetric = np.isnan(field.bulk_density)
        value *= 1 if record.gravimetric else field.bulk_density

    live = record.verdict == LIVE
    record.soil_temp = record.values[r.SOIL_TEMP]
    if live and not np.isnan(record.soil_temp):
        series.soil_temp, series.soil_temp_at = record.soil_temp, record.time
    elif live and record.time - series.soil_temp_at <= 6 * HOUR:
        record.soil_temp = series.soil_temp
    record.cold = record.soil_temp < _THAWING_C

    if np.isnan(value):
        return
    if live and record.kind == Kind.SOIL:
        record.flags[column] = _check_moisture(field, series, record, value)
    elif record.soil_temp <= 0:
        record.flags[column] = f.FROZEN
    if not record.flags[column] & f.EXCLUDING:
        record.moisture = value


@kernel
def check(fields: Rows, all_series: Rows, records: Rows) -> None:
    for record in records:
        if record.kind == Kind.TICK or record.verdict > LATE:
            continue
        field, series = fields[record.field], all_series[record.series]
        _check_limits(field, record)
        if record.kind == Kind.SOIL or record.kind == Kind.SPECTRUM:
            _take_moisture(field, series, record)
        elif record.kind == Kind.WEATHER:
            count_rain(field, series, record)
            for water_mm in (record.rain_mm, record.values[r.IRRIGATION]):
                if water_mm > 0:
                    field.fresh_mm = _fresh_water_mm(field, record.time) + water_mm
                    field.watered_at = max(field.watered_at, record.time)
                    field.water_mm += water_mm
