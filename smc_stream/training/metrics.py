"""The scores that the two papers report."""

import numpy as np

from smc_stream.records import Floats

_RATINGS = ((3.0, "excellent"), (2.5, "good"), (2.0, "approximate"), (1.5, "high or low only"))


def rmse(measured: Floats, predicted: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(measured - predicted))))


def regression_scores(measured: Floats, predicted: Floats) -> dict[str, float]:
    """RPD is the measurements' standard deviation over the RMSE.

    >>> regression_scores(np.array([0.0, 4.0]), np.array([1.0, 3.0]))
    {'RMSE': 1.0, 'R²': 0.75, 'RPD': 2.0}
    """
    error, deviation = rmse(measured, predicted), float(measured.std())
    return {"RMSE": error, "R²": 1 - _ratio(error, deviation) ** 2, "RPD": _ratio(deviation, error)}


def rating(rpd: float) -> str:
    """What the stacking paper calls a model with this RPD.

    >>> rating(4.577), rating(1.4)
    ('excellent', 'unreliable')
    """
    return next((word for least, word in _RATINGS if rpd >= least), "unreliable")


def class_scores(measured: Floats, predicted: Floats, dry_below: Floats | float) -> dict[str, float]:
    """For dry against not dry; dry is the positive class.

    >>> class_scores(np.array([1, 2, 8, 9]), np.array([1, 6, 8, 9]), 5)["recall"]
    0.5
    """
    dry, called = measured < dry_below, predicted < dry_below
    hits = (dry & called).sum()
    return {
        "accuracy": float((dry == called).mean()),
        "precision": _ratio(hits, called.sum()),
        "recall": _ratio(hits, dry.sum()),
        "F1": _ratio(2 * hits, dry.sum() + called.sum()),
        "FPR": _ratio((called & ~dry).sum(), (~dry).sum()),
    }


def coverage(measured: Floats, low: Floats, high: Floats) -> float:
    return float(((low <= measured) & (measured <= high)).mean())


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
