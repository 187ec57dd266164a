"""The AGRL-RBFN behind scikit-learn's and river's interfaces."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from river import base
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.models.online import OnlineRBFN
from smc_stream.records import Floats


class AGRLRBFN(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A radial basis function network on the feature groups that an adaptive group lasso keeps.

    Choose it for a smooth fit to a few dozen features that can go on learning. `groups` names the group of
    each column; by default each is its own. It tunes its widths, noise and penalty by evidence.

    >>> X = np.random.default_rng(0).uniform(size=(200, 3))
    >>> model = AGRLRBFN().fit(X, 20 + 10 * X[:, 0] ** 2)
    >>> model.predict([[0.5, 0.1, 0.9]]).round(1), model.selected_
    (array([22.5]), array([ True, False, False]))
    """

    def __init__(self, groups: ArrayLike | None = None, *, max_units: int = 256) -> None:
        self.groups = groups
        self.max_units = max_units

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, labels = validate_data(self, X, y, dtype=np.float64, order="C", copy=True, y_numeric=True)
        groups = np.arange(inputs.shape[1]) if self.groups is None else np.asarray(self.groups)
        if groups.shape != inputs.shape[1:] or self.max_units < 2:
            raise ValueError(
                f"needs a group for each of the {inputs.shape[1]} columns, and two units or more"
            )
        self.network_ = OnlineRBFN(groups, max_units=self.max_units).fit(inputs, labels.astype(float))
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn further rows, one at a time."""
        if not hasattr(self, "network_"):
            return self.fit(X, y)
        inputs, labels = validate_data(self, X, y, reset=False, dtype=np.float64, order="C", copy=True)
        for x, label in zip(inputs, labels, strict=True):
            self.network_.learn(x, float(label))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        inputs = validate_data(self, X, reset=False, dtype=np.float64, order="C", copy=True)
        return np.asarray(self.network_.predict(inputs, np.full(len(inputs), np.nan))[0])

    @property
    def selected_(self) -> Any:
        """Which columns the group lasso kept."""
        return self.network_.scaling[1] > 0


class StreamingAGRLRBFN(base.Regressor):
    """The AGRL-RBFN as a river regressor, which starts cold.

    Choose it when labels arrive one by one. The first record fixes the features; one that is absent later
    takes its usual value. If `hours` names a feature, it is the record's time, and an offset that drifts
    with it lets sparse labels correct the estimates.

    >>> model = StreamingAGRLRBFN()
    >>> for brightness in (0.1, 0.3, 0.2, 0.4, 0.15, 0.35):
    ...     model.learn_one({"brightness": brightness}, 40 - 60 * brightness)
    >>> round(model.predict_one({"brightness": 0.25}))
    25
    """

    def __init__(self, max_units: int = 64, hours: str | None = None) -> None:
        self.max_units = max_units
        self.hours = hours
        self._names: list[Hashable] = []
        self._network: OnlineRBFN | None = None

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        if self._network is None:
            self._names = sorted((name for name in x if name != self.hours), key=str)
            self._network = OnlineRBFN(np.arange(max(len(self._names), 1)), max_units=self.max_units)
        if np.isfinite(y):
            self._network.learn(self._row(x, self._network), float(y), float(x.get(self.hours, np.nan)))

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """0 until the first label, as river expects."""
        if self._network is None or not self._network.count:
            return 0.0
        hours = np.array([x.get(self.hours, np.nan)], float)
        return float(self._network.predict(self._row(x, self._network)[None], hours)[0, 0])

    def learn_many(self, X: Any, y: Any) -> None:
        for x, label in zip(X.to_dict("records"), y, strict=True):
            self.learn_one(x, label)

    def predict_many(self, X: Any) -> Any:
        return pd.Series([self.predict_one(x) for x in X.to_dict("records")], X.index, float)

    def _row(self, x: Mapping[Any, Any], network: OnlineRBFN) -> Floats:
        row = np.array([x.get(name, np.nan) for name in self._names] or [0], float)
        return np.where(np.isfinite(row), row, network.scaling[0])
