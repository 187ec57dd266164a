"""Turns fitted estimators into the steps that are served without their libraries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from smc_stream.errors import SmcError
from smc_stream.models.export_trees import TREE_EXPORTS
from smc_stream.models.served.steps import RBFN, Chain, Fill, Join, Linear, Pick, Radial, Scale, Step
from smc_stream.models.served.table import TableModel
from smc_stream.records import Floats

CHECKED_ROWS = 500


def export(regressor: Any, X: ArrayLike) -> TableModel:
    """A fitted regressor as plain data, checked against its own predictions on rows of `X`.

    >>> from sklearn.linear_model import LinearRegression
    >>> X = [[0.0], [1.0], [2.0]]
    >>> saved = export(LinearRegression().fit(X, [1, 3, 5]), X).to_bytes()
    >>> TableModel.from_bytes(saved).predict([[3.0]]).round(6).tolist()
    [7.0]
    """
    X = np.asarray(X, float)
    X = X[:: -(-len(X) // CHECKED_ROWS)]
    model = TableModel(X.shape[1], to_step(regressor))
    expected = np.ravel(regressor.predict(X))
    error = np.abs(model.predict(X) - expected).max()
    # XGBoost and the network work in float32.
    if not error <= 1e-5 * max(10, np.abs(expected).max()):
        raise SmcError(f"the exported {type(regressor).__name__} differs from the original by {error:.2g}")
    return model


def to_step(estimator: Any) -> Step:
    """An estimator of ours has a method of this name. The others are known by their class's name."""
    if hasattr(estimator, "to_step"):
        step: Step = estimator.to_step()
        return step
    name = type(estimator).__name__
    if name not in _EXPORTS:
        raise SmcError(f"a {name} cannot be exported; these can: {', '.join(sorted(_EXPORTS))}")
    return _EXPORTS[name](estimator)


def weighted_sum(steps: list[Step], weights: ArrayLike) -> Step:
    if np.array_equal(weights, [1]):
        return steps[0]
    return Chain([Join(steps), Linear(np.asarray(weights, float)[:, None], np.zeros(1))])


def _chain(steps: list[Step]) -> Step:
    """One flat chain, in which a scaling is folded into the linear step after it."""
    flat: list[Step] = []
    for step in (inner for each in steps for inner in (each.steps if isinstance(each, Chain) else [each])):
        if flat and isinstance(scale := flat[-1], Scale) and isinstance(step, Linear):
            weights = scale.factor[:, None] * step.weights
            flat[-1] = Linear(weights, step.bias - scale.mean @ weights, step.then)
        else:
            flat.append(step)
    return Chain(flat)


def _probe(function: Callable[[Floats], Any], columns: int) -> Linear:
    """Read a linear function's matrix off its answers to the unit vectors."""
    answers = np.reshape(function(np.vstack([np.zeros(columns), np.eye(columns)])), (columns + 1, -1))
    return Linear(answers[1:] - answers[0], answers[0])


def _linear_model(model: Any) -> Step:
    return _probe(model.predict, model.n_features_in_)


def _linear_transform(model: Any) -> Step:
    return _probe(model.transform, model.n_features_in_)


def _mlp(model: Any) -> Step:
    after = [model.activation] * (len(model.coefs_) - 1) + ["identity"]
    return Chain([Linear(*layer) for layer in zip(model.coefs_, model.intercepts_, after, strict=True)])


def _svr(model: Any) -> Step:
    root = np.full(model.n_features_in_, np.sqrt(model._gamma))
    units = Radial(model.support_vectors_ * root, model.dual_coef_[0], model.intercept_.item(), "gaussian")
    return Chain([Scale(0 * root, root), units])


def _scaled_target(model: Any) -> Step:
    return Chain([to_step(model.regressor_), _probe(model.transformer_.inverse_transform, 1)])


def _function(model: Any) -> Step:
    if not isinstance(model.func, Step):
        raise SmcError("a FunctionTransformer can be exported only if its function is a served step")
    return model.func


_EXPORTS: dict[str, Callable[[Any], Step]] = {
    **TREE_EXPORTS,
    **dict.fromkeys(("Lasso", "LinearRegression", "PLSRegression", "Ridge", "RidgeCV"), _linear_model),
    **dict.fromkeys(("PCA", "PrincipalComponents", "SavitzkyGolay", "WeightedFourier"), _linear_transform),
    "AGRLRBFN": lambda model: RBFN.of(model.network_),
    "FeatureUnion": lambda model: Join([to_step(part) for _, part in model.transformer_list]),
    "FunctionTransformer": _function,
    "HCSWO": lambda model: Pick(model.get_support(indices=True)),
    "MLPRegressor": _mlp,
    "Pipeline": lambda model: _chain([to_step(part) for _, part in model.steps]),
    "SVR": _svr,
    "SimpleImputer": lambda model: Fill(model.statistics_),
    "StandardScaler": lambda model: Scale(model.mean_, 1 / model.scale_),
    "Standardise": lambda model: Scale(model.mean_, model.factor_),
    "TransformedTargetRegressor": _scaled_target,
}
