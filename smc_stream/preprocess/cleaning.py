"""A probe's clean series: short gaps filled by AdaK-MCC, then causal Savitzky-Golay smoothing."""

import numpy as np

from smc_stream.kernels import Row, Rows, kernel
from smc_stream.preprocess import clusters
from smc_stream.preprocess import flags as f
from smc_stream.preprocess.identity import LIVE, push
from smc_stream.preprocess.smoothing import smooth_newest
from smc_stream.records import MOISTURE, MOISTURE_GRAV, Floats, Kind
from smc_stream.times import HOUR

WINDOW = 8  # readings
MAX_MISSING = WINDOW - 2
_MAX_GAP = 7 * HOUR
_MAX_AGE = 12 * HOUR  # of a reading that is smoothed over
# The clusters are of a window's changes, and then the latest change at the next depth, which is set far
# off so that it informs the choice of cluster but is never interpolated toward.
_AXIS = np.append(np.arange(float(WINDOW)), 1000.0)

FIELD = [("change", "f8"), ("change_at", "i8")]
SERIES = [
    ("window", "f8", WINDOW),
    ("window_at", "i8", WINDOW),
    ("run", "i8"),  # readings in the window since a long gap
    ("steady", "i8"),  # and since a step
    ("measured_at", "i8"),
    ("missed", "i8"),
    ("noise", "f8"),  # the usual change between readings
    ("shapes", "f8", (4, WINDOW + 1)),
    ("shape_counts", "f8", 4),
]
FILLED = np.dtype([("record", "i8"), ("time", "i8"), ("clean", "f8")])


@kernel
def _append(series: Row, time: int, value: float) -> None:
    push(series.window, value)
    push(series.window_at, time)
    series.run, series.steady = min(series.run + 1, WINDOW), min(series.steady + 1, WINDOW)


@kernel
def _guess(series: Row, missing: int, end: float, neighbour: float, x: Floats) -> Floats:
    """The next `missing` values, followed by `end` unless that is NaN."""
    known = WINDOW - missing - (not np.isnan(end))
    last = series.window[-1]
    for i in range(WINDOW):
        x[i] = np.nan
    for back in range(min(known, series.run)):
        x[known - 1 - back] = series.window[-1 - back]
    x[WINDOW - 1] = end
    origin = series.window[-min(known, series.run)]
    for i in range(WINDOW):
        x[i] -= origin
    x[WINDOW] = neighbour
    clusters.fill(series.shapes, series.shape_counts, _AXIS, x)
    reach = abs(neighbour) + series.noise if not np.isnan(neighbour) else series.noise
    low, high = (max(last - reach, 0.0), last + reach) if np.isnan(end) else (min(last, end), max(last, end))
    for i in range(known, known + missing):
        x[i] = min(max(x[i] + origin, low), high)
    return x[known : known + missing]


@kernel
def _smooth(series: Row, time: int, value: float, x: Floats) -> float:
    step = abs(value - series.window[-1]) if series.run else 0.0
    if step > max(0.8, 4 * series.noise):  # a filter that spanned the step would ring
        series.steady = 0
    series.noise += 0.02 * (min(step, 0.1 + 3 * series.noise) - series.noise)
    _append(series, time, value)
    count = 0
    while count < series.steady and time - series.window_at[-1 - count] <= _MAX_AGE:
        count += 1
    for i in range(count):
        x[i] = time - series.window_at[WINDOW - count + i]
    return smooth_newest(x[:count], series.window[WINDOW - count :])


@kernel
def clean(fields: Rows, all_series: Rows, records: Rows, filled: Rows) -> int:
    """Set `clean` on each live probe reading. Readings that never came go in `filled`; returns how many."""
    count, x = 0, np.empty(WINDOW + 1)
    for i, record in enumerate(records):
        flags = record.flags[MOISTURE] | record.flags[MOISTURE_GRAV]
        if (
            record.kind != Kind.SOIL
            or record.verdict != LIVE
            or (np.isnan(record.moisture) and flags & f.FROZEN)
        ):
            continue
        field, series = fields[record.field], all_series[record.series]
        neighbour = field.change if field.change_at == record.time else np.nan
        missing = max(round(record.gap / record.cadence) - 1, 0) if record.cadence else 0
        if record.time - series.measured_at > _MAX_GAP or series.missed + missing > MAX_MISSING:
            series.run = series.steady = 0

        if np.isnan(record.moisture):
            series.missed += missing + 1
            if series.run and series.missed <= MAX_MISSING:
                record.clean, record.filled = _guess(series, 1, np.nan, neighbour, x)[0], True
                _append(series, record.time, record.clean)
            continue

        if series.run and missing:
            for k, value in enumerate(_guess(series, missing, record.moisture, np.nan, x)):
                row = filled[count]
                row.record, row.clean = i, value
                row.time = record.time - record.gap * (missing - k) // (missing + 1)
                _append(series, row.time, value)
                count += 1
        if series.run:
            field.change, field.change_at = record.moisture - series.window[-1], record.time
        record.clean = _smooth(series, record.time, record.moisture, x)
        record.noise = series.noise
        series.measured_at, series.missed = record.time, 0
        if series.run == WINDOW:
            for k in range(WINDOW):
                x[k] = series.window[k] - series.window[0]
            x[WINDOW] = 0 if np.isnan(neighbour) else neighbour
            clusters.absorb(series.shapes, series.shape_counts, x)
    return count
