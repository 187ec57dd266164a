"""Feature selection by hierarchical correlation and spider wasp search (HCSWO)."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.features.components import Standardise
from smc_stream.features.folds import assign_folds, splits
from smc_stream.features.swarms import grey_wolf, spider_wasp
from smc_stream.records import Bools, Floats, Ints

RIDGE = 0.01  # for each row
PRICE = 0.001  # of a feature, as a share of the error


def correlation_clusters(scaled: Floats, *, within: float = 0.0, count: int | None = None) -> Ints:
    """Cluster standardised columns on 1 - |r|: those `within` that distance, or into `count` clusters."""
    if scaled.shape[1] == 1:
        return np.ones(1, np.int64)
    distance = np.maximum(1 - np.abs(scaled.T @ scaled) / len(scaled), 0)
    tree = linkage(squareform(distance, checks=False), "average")
    return np.asarray(fcluster(tree, count, "maxclust") if count else fcluster(tree, within, "distance"))


class HCSWO(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps one feature of each correlated cluster, then searches those for the subset that predicts best.

    Features whose 1 - |r| is within `alike` form a cluster; at 0 this is a plain search. Fitness is the
    cross-validated error of ridge regression, with a small price on each feature. Folds follow `groups`, else
    they are blocks of neighbouring rows.

    >>> X = np.random.default_rng(0).normal(size=(100, 8))
    >>> X[:, 1] = -X[:, 0]
    >>> HCSWO().fit(X, X[:, 0] + X[:, 5]).get_support(indices=True).tolist()
    [0, 5]
    """

    def __init__(
        self,
        max_features: int = 24,
        alike: float = 0.02,
        search: Literal["spider wasp", "grey wolf"] = "spider wasp",
        agents: int = 20,
        rounds: int = 50,
        random_state: int | None = 0,
    ):
        self.max_features = max_features
        self.alike = alike
        self.search = search
        self.agents = agents
        self.rounds = rounds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        X, y = Standardise().fit_transform(X), y - y.mean()
        candidates = np.arange(X.shape[1])
        if self.alike:
            cluster, strength = correlation_clusters(X, within=self.alike), np.abs(y @ X)
            candidates = np.sort([np.where(cluster == k, strength, -1).argmax() for k in np.unique(cluster)])
        error = _cross_validation(
            X[:, candidates], y, assign_folds(len(y), groups=groups, times=range(len(y)))
        )

        def subset(position: Floats) -> Ints:
            count = np.clip((position > 0.5).sum(), 1, self.max_features)
            return np.sort(np.argsort(-position, kind="stable")[:count])

        def cost(position: Floats) -> float:
            chosen = subset(position)
            return error(chosen) * (1 + PRICE * len(chosen))

        search = {"spider wasp": spider_wasp, "grey wolf": grey_wolf}[self.search]
        chosen = subset(search(cost, len(candidates), self.agents, self.rounds, self.random_state))
        self.error_ = error(chosen)
        self.support_ = np.isin(np.arange(X.shape[1]), candidates[chosen])
        # Unique contributions: how much the error grows without each selected feature.
        self.contributions_ = np.array([error(chosen[chosen != k]) - self.error_ for k in chosen])
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _cross_validation(X: Floats, y: Floats, fold: Ints) -> Callable[[Ints], float]:
    """The held-out RMSE of any subset of columns, from sums of products, whatever the number of rows."""
    table = np.column_stack([X, np.ones(len(y)), y])
    held = np.array([table[rows].T @ table[rows] for _, rows in splits(fold)])
    trained = held.sum(axis=0) - held + RIDGE * len(y) * np.diag([1] * X.shape[1] + [0, 0])

    def error(columns: Ints) -> float:
        used = np.append(columns, [-2, -1])
        normal, test = trained[:, used[:, None], used], held[:, used[:, None], used]
        weights = np.full((len(held), len(used)), -1.0)
        weights[:, :-1] = np.linalg.solve(normal[:, :-1, :-1], normal[:, :-1, -1:])[..., 0]
        return float(np.sqrt(abs(np.einsum("fi,fij,fj->", weights, test, weights)) / len(y)))

    return error
