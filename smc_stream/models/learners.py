"""The sets of regressors that stacks are made of."""

from typing import Any

import numpy as np
from scipy.signal import savgol_filter
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from smc_stream.features.components import PrincipalComponents, Standardise
from smc_stream.models.gaussian_process import GaussianProcess
from smc_stream.models.residuals import Residuals
from smc_stream.models.served.steps import Linear, View


def table_learners(loss: str = "squared", seed: int | None = 0) -> dict[str, Any]:
    """For many rows of unlike features with gaps, such as those of forecasts."""
    from lightgbm import LGBMRegressor

    shared: dict[str, Any] = {
        "objective": "l1" if loss == "absolute" else "l2",
        "max_bin": 63,
        "colsample_bytree": 0.5,
        "random_state": seed,
        "n_jobs": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }
    return {
        "deep trees": LGBMRegressor(n_estimators=120, learning_rate=0.08, min_child_samples=40, **shared),
        "shallow trees": LGBMRegressor(n_estimators=100, learning_rate=0.15, num_leaves=8, **shared),
        "ridge": make_pipeline(SimpleImputer(keep_empty_features=True), Standardise(), Ridge(10)),
    }


def spectral_learners(bands: int, seed: int | None = 0) -> dict[str, Any]:
    """The default for spectra of up to a few hundred bands: unlike learners on unlike views."""

    def log() -> Any:
        return _view("log")

    def scores(components: int) -> Any:
        return PrincipalComponents(components, whiten=0.5)

    def process(**options: Any) -> Any:
        return GaussianProcess(random_state=seed, **options)

    views = make_union(log(), make_pipeline(log(), _slope(bands, 13)), _view("snv"))
    network = MLPRegressor(
        hidden_layer_sizes=(32,), activation="tanh", solver="lbfgs", alpha=1, max_iter=150, random_state=seed
    )
    trees = ExtraTreesRegressor(60, max_features=0.3, min_samples_leaf=0.0005, random_state=seed)
    shape = make_pipeline(log(), _view("centre"), Standardise(), Ridge(10))
    return {
        "GP on three views": make_pipeline(views, Standardise(), process(scales=60)),
        "GP on components": make_pipeline(log(), scores(20), process()),
        "GP on shape": make_pipeline(_view("snv"), scores(40), process(scales=1)),
        "ridge and GP": Residuals(shape, make_pipeline(log(), scores(20), process())),
        "ridge": make_pipeline(log(), _view("centre"), Standardise(), Ridge(1)),
        "MLP": make_pipeline(log(), _view("centre"), scores(40), _on_scaled_target(network)),
        "MLP2": make_pipeline(log(), scores(40), _on_scaled_target(network)),
        "Extra Trees on slopes": make_pipeline(log(), _slope(bands, 5), trees),
        "ETlog": make_pipeline(log(), scores(20), trees),
        "GPw": make_pipeline(log(), PrincipalComponents(40, whiten=0.75), process(scales=1)),
    }


def spectral_space() -> Any:
    """Where a spectrum's distance from the training set is measured."""
    return make_pipeline(_view("log"), PrincipalComponents(20, whiten=0.5))


def _view(name: Any) -> Any:
    return FunctionTransformer(View(name))


def _slope(bands: int, window: int) -> Any:
    """The first derivative by Savitzky and Golay, as a matrix."""
    window = min(window, bands)
    weights = savgol_filter(np.eye(bands), window, min(2, window - 1), deriv=1)
    return FunctionTransformer(Linear(weights, np.zeros(bands)))


def _on_scaled_target(regressor: Any) -> Any:
    return TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False)
