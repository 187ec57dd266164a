"""The trained model that turns spectra into moisture."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from smc_stream.models.served.bands import Bands, checked
from smc_stream.models.served.file import ModelFile
from smc_stream.models.served.steps import Blend, in_blocks
from smc_stream.records import MAX_BANDS, Bools, Floats

Basis: TypeAlias = Literal["moisture_pct", "moisture_grav_pct"]
"""Volumetric or gravimetric, named as the column that holds it."""

MOSTLY_FILLED, TOO_EMPTY = 0.4, 0.75  # shares of missing bands: marked unfamiliar; given no estimate


class Estimate(NamedTuple):
    """In percent, a row per spectrum. `low` and `high` bound the 90% interval."""

    value: Floats
    low: Floats
    high: Floats
    unfamiliar: Bools


def doubts(value: Floats, members: Floats, distance: Floats, driest: float) -> Floats:
    """What errors grow with: distance from the training set, the members' disagreement, and wetness."""
    return np.column_stack(
        [np.ones(len(value)), distance, members.std(axis=1), np.maximum(value - driest, 0)]
    )


class SpectralModel(ModelFile, frozen=True, tag="spectral"):
    """Made by `training.train_spectral`, or read with `from_bytes`."""

    basis: Basis
    bands: Bands
    stack: Blend
    possible_pct: tuple[float, float]
    driest_pct: float
    margins: Floats  # the interval's half-width for a unit of each of the `doubts`
    familiar_within: float  # the greatest distance from the training set
    about: dict[str, Any]  # for people: the rows, the members and their held-out errors

    @property
    def wavelengths_nm(self) -> Floats:
        return self.bands.wavelengths_nm

    def estimate(self, wavelengths_nm: ArrayLike, reflectance: ArrayLike) -> Estimate:
        """Another axis is resampled and gaps are filled. A spectrum that is nearly all gap gives NaN.

        Raises InputError if the axis does not cover the model's, or if any row is in percent.
        """
        X, filled = self.prepare(wavelengths_nm, reflectance)
        if not len(X):
            return Estimate(filled, filled, filled, filled > 0)
        value, members, distance = map(np.concatenate, zip(*map(self.stack.parts, in_blocks(X)), strict=True))
        value = np.where(filled > TOO_EMPTY, np.nan, value.clip(*self.possible_pct))
        margin = doubts(value, members, distance, self.driest_pct) @ self.margins
        high = np.minimum(value + margin, 100 if self.basis == "moisture_pct" else np.inf)
        unfamiliar = (distance > self.familiar_within) | (filled > MOSTLY_FILLED)
        return Estimate(value, np.maximum(value - margin, 0), high, unfamiliar)

    def prepare(self, wavelengths_nm: ArrayLike, reflectance: ArrayLike) -> tuple[Floats, Floats]:
        """The rows that the learners see, and the share of each that was filled in."""
        nm, rows = checked(wavelengths_nm, reflectance)
        blocks = [self.bands.prepare(nm, block) for block in in_blocks(rows) or [rows]]
        X, filled = map(np.concatenate, zip(*blocks, strict=True))
        return X, filled

    def check(self) -> None:
        nm = self.wavelengths_nm
        if nm.dtype != float or nm.size > MAX_BANDS or len(self.bands.factors) > 256:
            raise ValueError("its bands are not those of a spectrometer")
        trial = np.full((3, nm.size), 0.2)
        trial[0, : nm.size // 2] = np.nan
        estimate = np.array(self.estimate(nm, trial))
        if estimate.shape != (4, 3) or not np.isfinite(estimate).all():
            raise ValueError("it does not give a number for each spectrum")
