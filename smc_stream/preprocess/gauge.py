"""Turns a rain gauge's reports into the rain that the water balance may count."""

import numpy as np

from smc_stream.kernels import Row, kernel
from smc_stream.preprocess import flags as f
from smc_stream.preprocess.identity import LIVE
from smc_stream.records import RAIN, RAIN_TOTAL
from smc_stream.times import DAY, HOUR

# Millimetres in an hour. Over other periods, extreme rain grows with about the root of the time.
_HEAVY_MM, _RARE_MM, _RECORD_MM = 25.0, 75.0, 350.0

FIELD = [("gauge", "i8"), ("gauge_at", "i8"), ("gauge_gap", "i8"), ("heavy_since", "i8"), ("heavy_at", "i8")]
SERIES = [("total_mm", "f8"), ("total_at", "i8"), ("total_before_reset_mm", "f8")]


@kernel
def _since_last_total(series: Row, total: float, time: int) -> float:
    last, before_reset, first = series.total_mm, series.total_before_reset_mm, series.total_at == 0
    series.total_mm, series.total_at, series.total_before_reset_mm = total, time, 0.0
    if first:
        return 0.0
    if before_reset >= 5 and total >= before_reset:  # the "reset" was one bad reading
        return float(total - before_reset)
    if total >= last:
        return float(total - last)
    if total >= 0.9 * last:  # a weighing gauge's noise, or evaporation
        series.total_mm = last if last - total < 1 else total
        return 0.0
    series.total_before_reset_mm = last
    return total


@kernel
def _doubt(field: Row, record: Row, amount: float, hours: float) -> int:
    """Rare downpours need a probe to have risen. So does heavy rain, once earlier heavy rain raised none."""
    in_an_hour = amount / np.sqrt(max(hours, 0.1))
    if in_an_hour > _RECORD_MM:
        return f.RANGE
    if in_an_hour < _HEAVY_MM or record.time - field.rose_at <= max(3, hours) * HOUR:
        return 0
    if record.time - field.heavy_at > DAY or field.rose_at >= field.heavy_since:
        field.heavy_since = record.time
    field.heavy_at = record.time
    ignored = field.probed_at - field.heavy_since >= 2 * HOUR
    return f.UNCONFIRMED if in_an_hour > _RARE_MM or ignored else 0


@kernel
def count_rain(field: Row, series: Row, record: Row) -> None:
    """Set `record.rain_mm`."""
    column, amount, period = RAIN, record.values[RAIN], record.gap or record.cadence or 6 * HOUR
    period = min(period, record.cadence or period)  # rain_mm after an outage still covers one interval
    if record.verdict == LIVE and not np.isnan(record.values[RAIN_TOTAL]):  # a late total is counted already
        since = record.time - series.total_at
        difference = _since_last_total(series, record.values[RAIN_TOTAL], record.time)
        if np.isnan(amount):
            column, amount, period = RAIN_TOTAL, difference, since
    if np.isnan(amount):
        return
    record.flags[column] = _doubt(field, record, amount, period / HOUR)
    if record.flags[column]:
        return
    # Two gauges measure the same rain, so only one counts until it falls silent.
    silent = record.time - field.gauge_at > max(6 * HOUR, 2 * field.gauge_gap)
    if field.gauge == series.number or silent or series.is_named_weather:
        field.gauge, field.gauge_at, field.gauge_gap = series.number, max(field.gauge_at, record.time), period
        record.rain_mm = amount
