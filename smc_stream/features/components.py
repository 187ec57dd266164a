"""Standardising and principal components."""

from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.records import Floats


class Standardise(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Scale each column to mean 0 and variance 1, and silence those that did not vary.

    Choose it over `StandardScaler` after a derivative, where a flat stretch holds only rounding errors.

    >>> Standardise().fit([[1, 0], [3, 1e-17]]).transform([[4, 0.5]]).tolist()
    [[2.0, 0.0]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=float)
        self.mean_, deviation = X.mean(axis=0), X.std(axis=0)
        self.factor_ = 1 / np.where(deviation > 1e-9 * np.maximum(np.abs(self.mean_), 1), deviation, np.inf)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        scaled: Floats = (validate_data(self, X, dtype=float, reset=False) - self.mean_) * self.factor_
        return scaled


class PrincipalComponents(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """PCA of standardised columns, with whitening by degrees.

    A score is divided by its deviation to the power `whiten`. At 0 the first component, brightness, drowns
    the rest; at 1 noise counts as much as signal. Components without variance are left out.

    >>> line = [[0, 0], [1, 2], [2, 4]]
    >>> PrincipalComponents(whiten=1).fit_transform(line).round(2).tolist()
    [[-1.22], [0.0], [1.22]]
    """

    def __init__(self, n_components: int = 20, whiten: float = 0.0):
        self.n_components = n_components
        self.whiten = whiten

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=float)
        scaler = Standardise().fit(X)
        scaled = (X - scaler.mean_) * scaler.factor_
        variance, vectors = np.linalg.eigh(scaled.T @ scaled / len(X))
        kept = max(1, min(self.n_components, int((variance > 1e-9 * variance[-1]).sum())))
        variance, vectors = np.maximum(variance[::-1][:kept], 1e-12), vectors[:, ::-1][:, :kept]
        vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(kept)])
        self.mean_, self.explained_variance_, self.components_ = scaler.mean_, variance, vectors.T
        self.projection_ = scaler.factor_[:, None] * vectors / variance ** (self.whiten / 2)
        self._n_features_out = kept
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        scores: Floats = (validate_data(self, X, dtype=float, reset=False) - self.mean_) @ self.projection_
        return scores
