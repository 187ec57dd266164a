"""The AGRL-RBFN paper's chain from spectra to moisture, as one regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.features.catalogue import SpectralFeatures, averaging
from smc_stream.features.selection import HCSWO
from smc_stream.models.rbfn import AGRLRBFN
from smc_stream.models.served.steps import RBFN, Chain, Features, Linear, Step
from smc_stream.records import Floats

MAX_BANDS = 200


class SpectralRBFN(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Extracts both lists of features, selects some by HCSWO, and fits the AGRL-RBFN on those.

    Choose it when the model is to go on learning. Put related rows next to each other, as selection holds out
    blocks of rows.

    >>> wet = np.linspace(0, 30, 60)
    >>> X = np.outer(0.3 - wet / 200, np.linspace(0.5, 1, 50))
    >>> SpectralRBFN(np.arange(450, 950, 10)).fit(X, wet).score(X, wet) > 0.99
    True
    """

    def __init__(self, wavelengths_nm: Any = None, max_features: int = 24, random_state: int | None = 0):
        self.wavelengths_nm = wavelengths_nm
        self.max_features = max_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(
            self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2, ensure_min_features=2
        )
        bins = averaging(X.shape[1], MAX_BANDS)
        nm = None if self.wavelengths_nm is None else np.asarray(self.wavelengths_nm) @ bins
        self.features_ = SpectralFeatures(nm).fit(X @ bins, y)
        self.selector_ = HCSWO(self.max_features, random_state=self.random_state)
        selected = self.selector_.fit(self.features_.transform_held_out(X @ bins, y), y).get_support(
            indices=True
        )
        self.names_ = self.features_.get_feature_names_out()[selected].tolist()
        self.extract_: Step = Features(*self.features_.recipe(selected))
        if X.shape[1] > MAX_BANDS:
            self.extract_ = Chain([Linear(bins, np.zeros(MAX_BANDS)), self.extract_])
        self.rbfn_ = AGRLRBFN(self.features_.groups_[selected]).fit(self.extract_(X), y)
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.rbfn_.predict(self.extract_(validate_data(self, X, dtype=float, reset=False)))

    def to_step(self) -> Step:
        return Chain([self.extract_, RBFN.of(self.rbfn_.network_)])
