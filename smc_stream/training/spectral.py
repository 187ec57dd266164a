"""Trains a model of moisture on labelled spectra."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from smc_stream.errors import InputError
from smc_stream.models.exporting import export
from smc_stream.models.learners import spectral_learners, spectral_space
from smc_stream.models.served.bands import checked
from smc_stream.models.served.spectral import MOSTLY_FILLED, Basis, SpectralModel, doubts
from smc_stream.models.served.steps import Blend, in_blocks
from smc_stream.models.stack import Stack
from smc_stream.records import Floats
from smc_stream.training.bands import fit_bands

MIN_ROWS = 10
MAX_BINS = 200
COVERAGE = 0.9


@threadpool_limits.wrap(1)  # type: ignore[untyped-decorator]
def train_spectral(
    wavelengths_nm: ArrayLike,
    reflectance: ArrayLike,
    moisture_pct: ArrayLike,
    *,
    basis: Basis = "moisture_pct",
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    seed: int = 0,
    progress: Callable[[int, int], object] | None = None,
) -> SpectralModel:
    """Fit on the rows that have a label. The same rows and seed give the same model, byte for byte."""
    nm, rows = checked(wavelengths_nm, reflectance)
    y = np.asarray(moisture_pct, float)
    used = np.flatnonzero((y >= 0) & (y <= (100 if basis == "moisture_pct" else 2000)))
    _require_rows(len(used), len(y))
    bands = fit_bands(nm, rows[used], MAX_BINS)
    X, filled = map(
        np.concatenate, zip(*(bands.prepare(nm, block) for block in in_blocks(rows[used])), strict=True)
    )
    X, used = X[filled <= MOSTLY_FILLED], used[filled <= MOSTLY_FILLED]
    _require_rows(len(used), len(y))
    y = y[used]
    groups, times = (None if column is None else np.asarray(column)[used] for column in (groups, times))
    stack = Stack(spectral_learners(X.shape[1], seed), space=spectral_space(), random_state=seed)
    stack.fit(X, y, groups, times, progress)
    blend = export(stack, X).step
    assert isinstance(blend, Blend)
    span = float(np.ptp(y))
    possible = (
        max(float(y.min()) - span, 0),
        min(float(y.max()) + span, 100 if basis == "moisture_pct" else np.inf),
    )
    return SpectralModel(
        basis,
        bands,
        blend,
        possible,
        float(y.min()),
        _margins(stack, y, possible),
        _familiar(stack),
        {"rows": len(y)},
    )


def _require_rows(usable: int, rows: int) -> None:
    if usable < MIN_ROWS:
        raise InputError(
            f"training needs at least {MIN_ROWS} spectra with a possible moisture and most of their bands; "
            f"{usable} of {rows} have"
        )


def _margins(stack: Any, y: Floats, possible: tuple[float, float]) -> Floats:
    """Model the size of the held-out errors, then scale it until it covers them (normalised conformal)."""
    value = stack.held_out_.clip(*possible)
    error = np.abs(value - y[stack.held_out_rows_]) + 1e-6
    members = np.column_stack([stack.held_out_members_[name] for name in stack.members_])
    terms = doubts(value, members, stack.held_out_distance_, y.min())
    size = np.full(len(error), error.mean())
    for _ in range(5):  # a gamma regression
        margins: Floats = nnls(terms / size[:, None], error / size)[0]
        margins[0] += 0.02 * error.mean()
        size = terms @ margins
    level = min(1, COVERAGE * (len(y) + 1) / len(y))
    return margins * float(
        np.quantile((error / size).reshape(-1, len(y)), level, axis=1, method="higher").max()
    )


def _familiar(stack: Any) -> float:
    return max(1.0, float(np.quantile(stack.held_out_distance_, 0.99)))
