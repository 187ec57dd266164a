"""How a feature is computed: a few linear projections of a spectrum, reduced to a number by a statistic."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from smc_stream.features.views import DARK, log, snv
from smc_stream.records import Floats, Ints


def _shares(values: Floats) -> Any:
    positive = np.maximum(values, 0) + DARK
    return positive / positive.sum(axis=1, keepdims=True)


def _peak(values: Floats) -> Any:
    """Where the curve stands highest, from 0 to 1. Soft, so that noise cannot make it jump."""
    height = np.exp(3 * snv(values))
    return height @ np.linspace(0, 1, values.shape[1]) / height.sum(axis=1)


def _inflections(curvature: Floats) -> Any:
    """How often the sign changes. Soft, as `_peak` is."""
    return np.abs(np.diff(np.tanh(curvature / 1e-3))).sum(axis=1) / 2


def _entropy(values: Floats) -> Any:
    shares = _shares(values)
    return -(shares * np.log(shares)).sum(axis=1)


STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "value": lambda p: p[:, 0],
    "product": lambda p: p[:, 0] * p[:, 1],
    "ratio": lambda p: (np.maximum(p[:, 0], 0) + DARK) / (np.maximum(p[:, 1], 0) + DARK),
    "normalised difference": lambda p: 2 * _shares(p)[:, 0] - 1,
    "deviation": lambda p: p.std(axis=1),
    "energy": lambda p: np.sqrt(np.square(p).mean(axis=1)),
    "homogeneity": lambda steps: (1 / (1 + np.square(steps / 0.01))).mean(axis=1),
    "correlation": lambda p: p[:, 0] / (p[:, 1:].std(axis=1) + 1e-6),
    "entropy": _entropy,
    "peak": _peak,
    "inflections": _inflections,
}


def evaluate(X: Floats, weights: Floats, bias: Floats, ends: Ints, statistics: Sequence[str]) -> Floats:
    """`weights` project reflectance and its logarithm. Each feature takes the projections up to its end."""
    projections = np.hstack([X, log(X)]) @ weights + bias
    bounds = ends.tolist()
    parts = zip(statistics, [0, *bounds], bounds, strict=False)
    return np.column_stack([STATISTICS[name](projections[:, start:end]) for name, start, end in parts])
