"""Walks a batch in order for advice and alerts, taking in each forecast at the reading that set it off."""

import numpy as np

from smc_stream.agronomy import advice, alerts, health, root_zone
from smc_stream.features.forecast_inputs import DAYS, LEVEL, NO_RAIN
from smc_stream.kernels import Row, Rows, kernel
from smc_stream.preprocess.identity import LIVE
from smc_stream.records import Ints, Kind
from smc_stream.times import HOUR

_EVENTS_PER_RECORD = 20  # at most, besides two for each device that falls silent


@kernel
def _take_path(series: Row, issue: Row) -> None:
    series.path_at, series.path[0] = issue.time, issue.inputs[LEVEL]
    for day in range(DAYS):
        series.path[day + 1] = issue.moisture[NO_RAIN, day]


@kernel
def _take_level(field: Row, all_series: Rows, record: Row) -> None:
    series = all_series[record.series]
    root_zone.take(field, all_series, series, record.clean, record.time)
    series.patience = max(3 * HOUR, 3 * (record.cadence or record.gap or 8 * HOUR))
    series.reported, field.round_at = True, max(field.round_at, record.time)
    weather = (
        record.et0_mm,
        record.rain_24h_mm,
        record.irrigation_24h_mm,
        record.detected_24h_mm,
        record.outlook_rain_mm,
    )
    for k, amount in enumerate(weather):
        field.round_weather[k] = amount


def watch(fields: Rows, all_series: Rows, devices: Rows, records: Rows, issues: Rows) -> tuple[Rows, Rows]:
    """Returns the advice, and the alerts' events."""
    advices, at = np.empty(2 * len(records) + 1, advice.ADVICE), np.zeros(4, np.int64)
    events: list[Rows] = []
    while not events or at[0] < len(records):
        room, at[3] = np.empty(1024 + 2 * len(devices), alerts.EVENT), 0
        _walk(fields, all_series, devices, records, issues, advices, room, at)
        events.append(room[: at[3]])
    return advices[: at[2]], np.concatenate(events)


@kernel
def _walk(
    fields: Rows,
    all_series: Rows,
    devices: Rows,
    records: Rows,
    issues: Rows,
    advices: Rows,
    events: Rows,
    at: Ints,
) -> None:
    """Go on from `at`: the record, issue, advice and event reached. Stops early if `events` may overflow."""
    i, next_issue, advised, count = at[0], at[1], at[2], at[3]
    path = np.empty(DAYS + 1)
    while i < len(records) and len(events) - count > _EVENTS_PER_RECORD + 2 * len(devices):
        record = records[i]
        if record.kind == Kind.TICK:
            for row in range(len(fields)):
                count = health.check_silence(row, fields[row], devices, record, events, count)
        elif record.verdict == LIVE and record.kind != Kind.OUTLOOK:
            field, series = fields[record.field], all_series[record.series]
            if record.time > field.clock:
                field.clock = record.time
                count = health.check_silence(record.field, field, devices, record, events, count)
            count = health.hear(field, series, devices[record.device], record, events, count)

            usable = not (np.isnan(record.level) or record.level_gravimetric)
            for closing in (True, False):  # the last round, if this reading starts a new one; then this one
                if not closing:
                    series.held_cold = record.cold
                    while next_issue < len(issues) and issues[next_issue].record == i:
                        _take_path(series, issues[next_issue])
                        next_issue += 1
                    if usable:
                        _take_level(field, all_series, record)
                if usable and (
                    series.reported if closing else advice.is_complete(field, all_series, record.time)
                ):
                    due, count = advice.close_round(
                        record.field,
                        field,
                        all_series,
                        record.received,
                        path,
                        advices[advised],
                        events,
                        count,
                    )
                    advised += due
        i += 1
    at[0], at[1], at[2], at[3] = i, next_issue, advised, count
