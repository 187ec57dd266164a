"""The GWO-CNN-GRU-Attention network as a scikit-learn regressor. It needs the `deep` extra."""

from functools import cache
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.errors import SmcError
from smc_stream.features.swarms import grey_wolf
from smc_stream.models.served.bands import average_bins
from smc_stream.models.served.steps import Chain, Linear, Network, Step, in_blocks
from smc_stream.records import Floats

SEARCH_BANDS = 200  # about 10 nm for a full-range instrument

ABLATIONS: dict[str, dict[str, Any]] = {
    "CNN": {"gru": False, "attention": False, "wolves": 0, "units": 50, "epochs": 30},
    "GWO-CNN": {"gru": False, "attention": False},
    "GWO-CNN-GRU": {"attention": False},
    "GWO-CNN-Attention": {"gru": False},
    "GWO-CNN-GRU-Attention": {},
}


def has_torch() -> bool:
    return all(find_spec(name) for name in ("torch", "onnx"))


class HybridNetwork(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Two convolutions with pooling, two GRU layers, attention and a dense output, on standardised spectra.

    Grey wolf search, with `wolves` over `rounds`, picks up to `units` units and `epochs` epochs by the error
    on a fifth of the rows, binned to 200 bands. With no wolves, both are used as given. `ABLATIONS` holds the
    arguments of the paper's five variants. Choose it to follow the paper: it is slow, and on a few hundred
    spectra a Gaussian process is more accurate.

    >>> X = np.random.default_rng(0).normal(size=(64, 1)) * np.ones(12)
    >>> HybridNetwork(units=16, epochs=30, wolves=0).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9
    True
    """

    def __init__(
        self,
        gru: bool = True,
        attention: bool = True,
        units: int = 60,
        epochs: int = 50,
        wolves: int = 4,
        rounds: int = 2,
        random_state: int | None = 0,
    ):
        self.gru = gru
        self.attention = attention
        self.units = units
        self.epochs = epochs
        self.wolves = wolves
        self.rounds = rounds
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        if not has_torch():
            raise SmcError("the hybrid network needs torch: pip install 'smc-stream[deep]'")
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        self.level_, self.deviation_ = float(y.mean()), float(y.std()) or 1.0
        y = (y - self.level_) / self.deviation_
        self.units_, self.epochs_ = self._search(X, y) if self.wolves else (self.units, self.epochs)
        training = self._training(X, y, self.units_)
        for _ in range(self.epochs_):
            training.run_epoch()
        self.network_ = training.average
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        return (
            np.concatenate([self.network_.predict(b) for b in in_blocks(X)]) * self.deviation_ + self.level_
        )

    def to_step(self) -> Step:
        graph = Network(np.frombuffer(self.network_.to_onnx(), np.uint8))
        return Chain([graph, Linear(np.array([[self.deviation_]]), np.array([self.level_]))])

    def _training(self, X: Floats, y: Floats, units: int) -> Any:
        from smc_stream.models.network import Training

        return Training(X, y, units, self.gru, self.attention, self.random_state)

    def _search(self, X: Floats, y: Floats) -> tuple[int, int]:
        X = average_bins(X, np.arange(0, X.shape[1], -(-X.shape[1] // SEARCH_BANDS)))
        held = np.random.default_rng(self.random_state).permutation(len(y)) % 5 == 0

        def choice(position: Floats) -> tuple[int, int]:
            fifths = min(int(5 * position[0]), 4) + 1
            return max(1, self.units * fifths // 5), max(1, round(self.epochs * (0.25 + 0.75 * position[1])))

        @cache
        def run(units: int) -> tuple[Any, list[float]]:
            """One run scores every number of epochs that it passes."""
            return self._training(X[~held], y[~held], units), []

        def cost(position: Floats) -> float:
            units, epochs = choice(position)
            training, errors = run(units)
            while len(errors) < epochs:
                training.run_epoch()
                errors.append(float(np.square(training.average.predict(X[held]) - y[held]).mean()))
            return errors[epochs - 1]

        return choice(grey_wolf(cost, 2, self.wolves, self.rounds, self.random_state))
