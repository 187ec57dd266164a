import numpy as np

from smc_stream.features import cycles


def test_daily_and_annual_cycles_are_recovered_from_irregular_readings():
    def daily(day):
        return 0.5 * np.sin(2 * np.pi * day)

    def annual(day):
        return 25 + 6 * np.cos(2 * np.pi * day / cycles.YEAR_DAYS)

    gaps = np.random.default_rng(0).uniform(0.01, 0.1, 40_000)
    state = np.zeros(cycles.SIZE)
    for day, gap in zip(np.cumsum(gaps), gaps, strict=True):
        cycles.update(state, day, annual(day) + daily(day), gap)
    assert max(abs(cycles.daily(state, day) - daily(day)) for day in np.arange(24) / 24) < 0.05
    assert max(abs(cycles.annual(state, day) - annual(day)) for day in np.arange(365.0)) < 0.5
