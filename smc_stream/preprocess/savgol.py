"""Savitzky-Golay smoothing as a scikit-learn transformer."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.preprocess.smoothing import smoothing_matrix
from smc_stream.records import Floats


class SavitzkyGolay(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Smooths or differentiates spectra along wavelength.

    The window is in nanometres, so one setting serves any instrument, evenly spaced or not. Without
    `wavelengths_nm`, bands are taken to be 1 nm apart.

    >>> smoother = SavitzkyGolay([400, 410, 420, 430, 440], window_nm=40)
    >>> smoother.fit_transform([[0.1, 0.1, 0.2, 0.1, 0.1]]).round(2)
    array([[0.1 , 0.14, 0.15, 0.14, 0.1 ]])
    """

    def __init__(
        self,
        wavelengths_nm: ArrayLike | None = None,
        *,
        window_nm: float = 30.0,
        order: int = 2,
        derivative: int = 0,
    ) -> None:
        self.wavelengths_nm = wavelengths_nm
        self.window_nm = window_nm
        self.order = order
        self.derivative = derivative

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        bands = validate_data(self, X).shape[1]
        axis = np.array(range(bands) if self.wavelengths_nm is None else self.wavelengths_nm, dtype=float)
        if axis.shape != (bands,):
            raise ValueError(f"X has {bands} bands, but wavelengths_nm has {axis.size}")
        self.matrix_ = smoothing_matrix(axis, self.window_nm, self.order, self.derivative)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.matrix_)
