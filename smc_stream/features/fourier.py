"""FWFCSD along the spectrum."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.records import Floats


class WeightedFourier(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Rebuilds each spectrum from a Fourier series whose coefficients are weighted by frequency (FWFCSD).

    A frequency's weight is the share of its power that stands above the noise, which is read from the highest
    frequencies. The line between the ends is taken out first, as a series would ring at that jump. Choose it
    to smooth without picking a window. With `harmonics`, it is the plain series cut off there.

    >>> rng = np.random.default_rng(0)
    >>> true = rng.random((50, 1)) * np.sin(np.linspace(0, 2 * np.pi, 100))
    >>> noisy = true + rng.normal(0, 0.05, true.shape)
    >>> bool((WeightedFourier().fit_transform(noisy) - true).std() < 0.03)
    True
    """

    def __init__(self, harmonics: int | None = None):
        self.harmonics = harmonics

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=float)
        power = np.square(np.abs(np.fft.rfft(X - _line(X)))).mean(axis=0) + 1e-30
        if self.harmonics is None:
            self.weights_ = np.clip(1 - np.median(power[len(power) // 2 :]) / power, 0, 1)
            self.weights_[0] = 1
        else:
            self.weights_ = (np.arange(len(power)) <= self.harmonics).astype(float)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        rebuilt: Floats = np.fft.irfft(self.coefficients(X), X.shape[1]) + _line(X)
        return rebuilt

    def coefficients(self, X: Floats) -> Any:
        """The weighted coefficients, as complex numbers, from the mean upward."""
        return np.fft.rfft(X - _line(X)) * self.weights_


def _line(X: Floats) -> Floats:
    return np.outer(X[:, -1] - X[:, 0], np.linspace(-0.5, 0.5, X.shape[1]))
