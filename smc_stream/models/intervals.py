"""Adaptive conformal calibration: a factor on an interval's width that settles where 90% of outcomes fit."""

from smc_stream.kernels import kernel

COVERAGE = 0.9


@kernel
def recalibrate(
    log_factor: float, missed: bool, seen: float, miss_rate: float, least_step: float, weight: float
) -> float:
    """Widen after a miss and narrow after a hit, in large steps at first. The bounds stop wind-up."""
    step = weight * max(least_step, 1.5 / (1 + seen) ** 0.5)
    return float(min(max(log_factor + step * (missed - miss_rate), -3.0), 3.0))
