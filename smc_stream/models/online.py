"""The online AGRL-RBFN: it learns one label at a time, in bounded memory, and tunes itself."""

import math
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from smc_stream.models import units as u
from smc_stream.models.group_lasso import relevance
from smc_stream.models.intervals import COVERAGE, recalibrate
from smc_stream.records import Floats, Ints

# What tuning may choose from. It starts at the default, and the evidence must pay for each step away.
_CHOICES = {
    "width": ((0.25, 0.4, 0.65, 1.0, 1.6, 2.5, 4.0), 2),
    "linear": ((0.003, 0.03, 0.3, 3.0), 2),
    "offset": ((0.001, 0.01, 0.08, 0.4, 1.5, 6.0), 3),
    "offset_labels": ((2.0, 8.0, 32.0, 128.0), 1),  # how long the offset lasts, in gaps between labels
    "noise": ((0.0001, 0.0006, 0.003, 0.015, 0.07, 0.3, 1.5), 2),
    "whitening": ((0.0, 0.35, 0.7, 1.0), 0),  # 0 keeps the inputs' own scales; 1 standardises each
    "penalty": ((0.0, 0.001, 0.01, 0.1), 0),
}
_STEP_COST = 1.5  # in log evidence
_PRIOR_SPREAD = 3.0  # moisture points: how labels vary, until they show otherwise
_INHERITED, _INHERITED_WEIGHT = 8, 0.0002  # centres, and what each counts for in labels
_Z90 = 1.645


class OnlineRBFN:
    """Gaussian units on the feature groups that an adaptive group lasso keeps, with a linear output.

    Each label updates the output weights by recursive least squares and becomes a centre; past `max_units`,
    centres merge. Widths, noise and groups are chosen by evidence, often at first and then seldom, and again
    when river's Page-Hinkley test sees the errors drift. `least_spread` is for inputs in one unit: the root
    of their total variance is never taken to be smaller.
    """

    def __init__(self, groups: Ints, *, max_units: int = 64, least_spread: float = 0.0) -> None:
        self.groups = np.unique(groups, return_inverse=True)[1].astype(np.int64)
        self.least_spread = least_spread
        self.units = np.zeros((max_units, u.CENTRE + len(groups)))
        self.inverse = np.zeros((max_units, max_units))
        self.scaling = np.zeros((2, len(groups)))
        self.shape = np.ones(7)
        self.choice = self._default_choice()
        self.count = 0  # units in use
        self.seen = 0  # labels
        self.tune_at = 1
        self.newest_h = np.nan
        self.gap_h = np.nan  # the usual time between labels
        self.log_factor = 0.0
        self.errors: list[float] = []  # standardised, since the last tuning
        self._detector: Any = None

    def predict(self, inputs: Floats, hours: Floats) -> Floats:
        """Rows of estimates, half-widths of their 90% intervals, and novelty, which is about 1 when usual."""
        if not self.count:
            return np.full((3, len(inputs)), np.nan)
        out = u.predict(self.units[: self.count], self.inverse, self.scaling, self.shape, inputs, hours)
        out[1] *= _Z90 * math.exp(self.log_factor)
        return out

    def learn(self, x: Floats, label: float, hours: float = np.nan, said: Floats | None = None) -> None:
        """`said` is what `predict` gave for x, if it was asked."""
        drifted = False
        if inherited := self.count and not self.seen:
            self._loosen()
        if said is None or inherited:
            said = self.predict(x[None], np.array([hours]))[:, 0]
        estimate, reach, *_ = said.tolist()
        if reach > 0:
            missed = abs(label - estimate) > reach
            self.log_factor = recalibrate(self.log_factor, missed, float(self.seen), 1 - COVERAGE, 0.2, 1.0)
            drifted = self._drifts(min(max((label - estimate) / reach * _Z90, -4.0), 4.0))
        if (gap := hours - self.newest_h) > 0:
            # Clipped, so that a night without labels does not pass for their usual spacing.
            self.gap_h = self.gap_h * min(max(gap / self.gap_h, 0.2), 5) ** 0.2 if self.gap_h > 0 else gap
        if not hours < self.newest_h:
            self.newest_h = hours
        if drifted:
            weights = self.units[:, u.WEIGHT]
            weights[:] = np.maximum(weights / 10, np.minimum(weights, 0.01))
        u.learn(self.units, self.inverse, self.scaling, self.shape, self.count, x, label, hours)
        self.count = min(self.count + 1, len(self.units))
        self.seen += 1
        if drifted or self.seen >= self.tune_at:
            self.tune()

    def fit(self, inputs: Floats, labels: Floats) -> Self:
        """Learn labels that have no times: tune fully on a spread of them, then take in the rest."""
        first = np.zeros(len(labels), bool)
        first[np.linspace(0, len(labels) - 1, min(len(labels), len(self.units))).astype(int)] = True
        self.count, self.seen = int(first.sum()), len(labels)
        self.units[: self.count, : u.CENTRE] = 0, np.nan, 1, 0
        self.units[: self.count, u.LABEL], self.units[: self.count, u.CENTRE :] = labels[first], inputs[first]
        self.tune(rounds=6)
        for x, label in zip(inputs[~first], labels[~first], strict=True):
            u.learn(self.units, self.inverse, self.scaling, self.shape, self.count, x, label, np.nan)
        return self

    def condensed(self) -> Self:
        """A network of the usual size with these centres and settings, ready for a field's own labels."""
        small = type(self)(self.groups, least_spread=self.least_spread)
        small.choice = dict(self.choice)
        small.fit(self.units[: self.count, u.CENTRE :].copy(), self.units[: self.count, u.LABEL])
        small.seen, small.tune_at = 0, 4
        return small

    def tune(self, rounds: int = 1) -> None:
        """Try a step each way in every setting, keep what the evidence prefers, and solve afresh."""
        scalings: dict[tuple[float, float], Floats] = {}
        best = self._trial(self.choice, scalings)
        for _ in range(rounds if self.count >= 4 else 0):
            for name, (values, _) in _CHOICES.items():
                for step in (1, -1):
                    choice = {**self.choice, name: self.choice[name] + step}
                    if (
                        0 <= choice[name] < len(values)
                        and (trial := self._trial(choice, scalings))[0] > best[0]
                    ):
                        best, self.choice = trial, choice
                        break
        _, self.scaling, self.shape, root, self.units[: self.count, u.OUTPUT] = best
        lower = np.tril(lapack.dpotri(root, lower=True)[0])
        self.inverse[: self.count, : self.count] = lower + np.tril(lower, -1).T
        self.tune_at = self.seen + min(1 + self.seen // 2, 256)
        self.errors, self._detector = [], None

    def _loosen(self) -> None:
        """At a field's first label, keep only a faint spread of the inherited centres, and the group weights.

        At full strength they would outvote the field's labels for months, and the stack knows them already.
        """
        by_label = self.units[self.units[: self.count, u.LABEL].argsort(kind="stable")]
        self.count = min(self.count, _INHERITED)
        self.units[:], self.inverse[:] = 0, 0
        self.units[: self.count] = by_label[np.linspace(0, len(by_label) - 1, self.count).astype(int)]
        self.units[: self.count, u.WEIGHT] = _INHERITED_WEIGHT
        self.choice = self._default_choice() | {name: self.choice[name] for name in ("whitening", "penalty")}
        self.tune(rounds=0)

    def _trial(
        self, choice: dict[str, int], scalings: dict[tuple[float, float], Floats]
    ) -> tuple[float, Floats, Floats, Floats, Floats]:
        """The log evidence for a choice of settings, and the network that it gives."""
        units = self.units[: self.count]
        width, linear, offset, lasts, noise, *view = (_CHOICES[name][0][choice[name]] for name in _CHOICES)
        key = (view[0], view[1])
        if key not in scalings:
            scalings[key] = self._scaling(*key)
        mean = units[:, u.LABEL].mean()
        shape = np.array(
            [width, linear, offset, lasts * (self.gap_h if self.gap_h > 0 else 1.0), noise, mean, 0]
        )
        root = lapack.dpotrf(u.covariance(units, scalings[key], shape), lower=True)[0]
        residuals = units[:, u.LABEL] - mean
        outputs = lapack.dpotrs(root, residuals, lower=True)[0]
        # The labels' variance is integrated out, under a prior worth two labels.
        squares = residuals @ outputs + 2 * _PRIOR_SPREAD**2
        shape[u.AMPLITUDE] = np.sqrt(squares / (self.count + 1))
        steps = sum(abs(choice[name] - start) for name, start in self._default_choice().items())
        evidence = (
            -np.log(root.diagonal()).sum() - (self.count + 2) / 2 * np.log(squares) - _STEP_COST * steps
        )
        return evidence, scalings[key], shape, root, outputs

    def _scaling(self, whitening: float, penalty: float) -> Floats:
        """The inputs' means, and scales that give them a total variance of 1."""
        centres, labels = self.units[: self.count, u.CENTRE :], self.units[: self.count, u.LABEL]
        mean, variance = centres.mean(axis=0), centres.var(axis=0)
        spread = np.sqrt(variance + (0.01 * self.least_spread) ** 2)
        spread[spread <= 1e-9 * np.abs(mean)] = np.inf  # a constant says nothing
        scale = np.where(np.isfinite(spread), spread**-whitening, 0)
        if penalty:
            inputs = (centres - mean) / spread
            shares = relevance(inputs.T @ inputs, inputs.T @ (labels - labels.mean()), self.groups, penalty)
            scale *= np.sqrt(shares / shares.max())[self.groups]
        total = variance @ scale**2 + (self.least_spread * scale.min()) ** 2
        return np.array([mean, scale / np.sqrt(total) if total > 0 else scale])

    def _default_choice(self) -> dict[str, int]:
        choice = {name: start for name, (_, start) in _CHOICES.items()}
        return choice if self.least_spread else {**choice, "whitening": 3, "penalty": 1}

    def _drifts(self, error: float) -> bool:
        if self._detector is None:  # rebuilt from the errors, so that saved state is plain data
            from river.drift import PageHinkley

            self._detector = PageHinkley(min_instances=5, delta=0.5, threshold=12)
            for earlier in self.errors:
                self._detector.update(earlier)
        self.errors.append(error)
        self._detector.update(error)
        return bool(self._detector.drift_detected)

    def state(self) -> dict[str, Any]:
        """A copy of everything learned, as numbers, lists and arrays."""
        plain = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {name: value.copy() if hasattr(value, "copy") else value for name, value in plain.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        network = cls(state["groups"], max_units=len(state["units"]))
        for name, blank in network.state().items():
            value = (
                np.array(state[name], blank.dtype)
                if isinstance(blank, np.ndarray)
                else type(blank)(state[name])
            )
            if isinstance(blank, np.ndarray) and np.shape(value) != blank.shape:
                raise ValueError(f"the network's {name} has the wrong shape")
            setattr(network, name, value)
        if not 0 <= network.count <= len(network.units) or network.groups.min() < 0:
            raise ValueError("the network's state is damaged")
        return network
