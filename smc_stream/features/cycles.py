"""Causal FWFCSD: a series as a level, daily and annual Fourier terms, and a residual, on irregular times.

Each coefficient follows the residual, and is weighted down with its frequency, so that a wetting step leaks
little into the higher harmonics.
"""

import numpy as np

from smc_stream.kernels import kernel
from smc_stream.records import Floats

YEAR_DAYS = 365.2425
_HARMONICS = 2
_DAILY_MEMORY, _ANNUAL_MEMORY, _LEVEL_MEMORY = 7.0, 540.0, 0.5  # days
LEVEL, MEAN, DAYS_SEEN, _DAILY = range(4)
_ANNUAL = _DAILY + 2 * _HARMONICS
SIZE = _ANNUAL + 2 * _HARMONICS


@kernel
def _series(coefficients: Floats, turns: float) -> float:
    angle, total = 2 * np.pi * (turns % 1), 0.0
    for k in range(_HARMONICS):
        wave = coefficients[2 * k] * np.cos((k + 1) * angle) + coefficients[2 * k + 1] * np.sin(
            (k + 1) * angle
        )
        total += wave / (1 + 0.15 * k * k)  # the frequency's weight
    return float(total)


@kernel
def _follow(coefficients: Floats, turns: float, step: float) -> None:
    angle = 2 * np.pi * (turns % 1)
    for k in range(_HARMONICS):
        coefficients[2 * k] += 2 * step * np.cos((k + 1) * angle)
        coefficients[2 * k + 1] += 2 * step * np.sin((k + 1) * angle)


@kernel
def daily(state: Floats, day: float) -> float:
    return _series(state[_DAILY:], day)


@kernel
def annual(state: Floats, day: float) -> float:
    """The usual value at that time of year."""
    return float(state[MEAN] + _series(state[_ANNUAL:], day / YEAR_DAYS))


@kernel
def update(state: Floats, day: float, value: float, gap_days: float) -> None:
    """Take in a reading, at a time in days since 1970."""
    if state[DAYS_SEEN] == 0:
        state[LEVEL] = state[MEAN] = value
    span = min(max(gap_days, 1e-3), 1.0)
    state[DAYS_SEEN] += span
    residual = value - state[LEVEL] - daily(state, day)
    state[LEVEL] += residual * (1 - np.exp(-span / _LEVEL_MEMORY))
    if span <= 0.25:  # sparser readings cannot show a daily cycle
        _follow(state[_DAILY:], day, min(max(residual, -2.0), 2.0) * span / _DAILY_MEMORY)
    anomaly = value - annual(state, day)
    state[MEAN] += anomaly * span / min(state[DAYS_SEEN], _ANNUAL_MEMORY)
    _follow(state[_ANNUAL:], day / YEAR_DAYS, anomaly * span / _ANNUAL_MEMORY)
