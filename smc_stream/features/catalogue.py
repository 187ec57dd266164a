"""The two lists of features in the AGRL-RBFN paper's section 2.7."""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted, validate_data

from smc_stream.features.components import PrincipalComponents, Standardise
from smc_stream.features.folds import assign_folds, splits
from smc_stream.features.fourier import WeightedFourier
from smc_stream.features.selection import correlation_clusters
from smc_stream.features.statistics import evaluate
from smc_stream.features.views import log, snv
from smc_stream.records import Floats, Ints

# Group, name, statistic, and the wavelengths in nm.
INDICES = (
    ("NDVI", "NDVI", "normalised difference", (800, 670)),
    ("SMI", "NSMI", "normalised difference", (1800, 2119)),  # Haubrock et al. 2008
    ("SMI", "NINSOL", "normalised difference", (2076, 2230)),  # Fabre et al. 2015
    ("SMI", "NDWI", "normalised difference", (860, 1240)),  # Gao 1996
    ("ratio indices", "WISOIL", "ratio", (1450, 1300)),  # Whalley et al. 1991
    ("ratio indices", "MSI", "ratio", (1600, 820)),  # Hunt and Rock 1989
    ("ratio indices", "water band index", "ratio", (900, 970)),  # Peñuelas et al. 1993
)
SUPERVISED = ("canonical variates", "regression weights")
SEGMENTS, POINTS, COMPONENTS = 4, 16, 12


class Feature(NamedTuple):
    group: str
    name: str
    statistic: str
    weights: Floats  # bands by projections
    bias: Any = 0.0
    logarithmic: bool = False


class SpectralFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Some 150 features of reflectance, in named groups; `groups` keeps only those named.

    The pattern features see the spectrum after FWFCSD, and the correlation features its logarithm after
    standardising and PCA. An index whose bands the instrument lacks is left out.

    >>> nm = np.arange(450, 950, 4.0)
    >>> X = np.random.default_rng(0).uniform(0.1, 0.3, (20, len(nm)))
    >>> features = SpectralFeatures(nm, groups=["NDVI", "SMI", "mean reflectance"]).fit(X, X[:, 0])
    >>> features.get_feature_names_out()[:3].tolist()
    ['NDVI', 'mean reflectance 450-946 nm', 'mean reflectance 450-574 nm']
    """

    def __init__(self, wavelengths_nm: Any = None, groups: Sequence[str] | None = None):
        self.wavelengths_nm = wavelengths_nm
        self.groups = groups

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_features=2)
        nm = np.arange(X.shape[1]) if self.wavelengths_nm is None else np.asarray(self.wavelengths_nm)
        if nm.shape != X.shape[1:]:
            raise ValueError(f"there are {nm.size} wavelengths for {X.shape[1]} bands")
        features = [*_pattern_features(X, nm), *self._correlation_features(log(X), y.astype(float), nm)]
        known = {feature.group for feature in features} | {group for group, *_ in INDICES}
        if unknown := set(self.groups or ()) - known:
            raise ValueError(f"unknown groups {sorted(unknown)}; there are: {', '.join(sorted(known))}")
        self.features_ = [f for f in features if self.groups is None or f.group in self.groups]
        self.groups_ = np.array([feature.group for feature in self.features_])
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return evaluate(validate_data(self, X, dtype=float, reset=False), *self.recipe())

    def transform_held_out(self, X: Floats, y: Floats) -> Floats:
        """The training rows' features, those that use labels refitted without each block of rows in turn.

        Select on this: in `transform`, such features have seen the answers and would crowd out the rest.
        """
        table = self.transform(X)
        fitted, names = table.copy(), self.get_feature_names_out().tolist()
        for train, test in splits(assign_folds(len(y), times=range(len(y)))):
            part = SpectralFeatures(self.wavelengths_nm, SUPERVISED).fit(X[train], y[train])
            for name, column in zip(part.get_feature_names_out(), part.transform(X).T, strict=True):
                if name in names:  # a canonical variate's sign is arbitrary
                    k = names.index(name)
                    table[test, k] = column[test] * np.sign(column @ fitted[:, k])
        return table

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return np.array([feature.name for feature in self.features_], object)

    def recipe(self, selected: Ints | None = None) -> tuple[Floats, Floats, Ints, list[str]]:
        """What `evaluate` needs to compute the selected features and no others."""
        features = self.features_ if selected is None else [self.features_[k] for k in selected]
        weights = [np.vstack([f.weights * (not f.logarithmic), f.weights * f.logarithmic]) for f in features]
        sizes = [each.shape[1] for each in weights]
        bias = [np.broadcast_to(f.bias, size) for f, size in zip(features, sizes, strict=True)]
        return np.hstack(weights), np.concatenate(bias), np.cumsum(sizes), [f.statistic for f in features]

    def _correlation_features(self, X: Floats, y: Floats, nm: Floats) -> Iterator[Feature]:
        scaler, pca = Standardise().fit(X), PrincipalComponents(COMPONENTS, whiten=1).fit(X)
        scaled, scores = scaler.transform(X), pca.transform(X)

        def feature(group: str, name: str, weights: Floats, statistic: str = "value") -> Feature:
            weights = weights.reshape(len(nm), -1)
            return Feature(group, name, statistic, weights, -scaler.mean_ @ weights, logarithmic=True)

        for k, weights in enumerate(pca.projection_.T):
            yield feature("principal components", f"PC{k + 1}", weights)
        for i, j in combinations_with_replacement(range(min(3, scores.shape[1])), 2):
            yield feature(
                "higher-order terms", f"PC{i + 1} * PC{j + 1}", pca.projection_[:, [i, j]], "product"
            )

        cluster = correlation_clusters(scaled, count=6)
        for members in (cluster == k for k in np.unique(cluster)):
            band = np.flatnonzero(members)[(scaled[:, members].mean(axis=1) @ scaled[:, members]).argmax()]
            yield feature("representative bands", f"band {nm[band]:.0f} nm", np.eye(1, len(nm), band))
            yield feature("correlation groups", f"group of {nm[band]:.0f} nm", members / members.sum())

        coarse = averaging(len(nm), POINTS)
        for name, rows in {"dry": y <= np.quantile(y, 0.25), "wet": y >= np.quantile(y, 0.75)}.items():
            typical = snv(X[rows].mean(axis=0, keepdims=True) @ coarse).T / coarse.shape[1]
            weights = np.hstack([coarse @ typical, coarse])
            yield Feature(
                "pairwise correlations", f"likeness to {name} soil", "correlation", weights, 0.0, True
            )

        # Both sides are white, so canonical correlation analysis is one singular value decomposition.
        moisture = PrincipalComponents(2, whiten=1).fit_transform(np.column_stack([y, (y - y.mean()) ** 2]))
        variates, self.canonical_correlations_, _ = np.linalg.svd(scores.T @ moisture / len(y), False)
        for k, variate in enumerate(variates.T):
            yield feature("canonical variates", f"canonical variate {k + 1}", pca.projection_ @ variate)
        yield feature("regression weights", "ridge score", scaler.factor_ * Ridge(10).fit(scaled, y).coef_)
        self.band_correlations_ = Standardise().fit_transform(y[:, None])[:, 0] @ scaled / len(y)
        yield feature(
            "standardised coefficients", "correlation score", scaler.factor_ * self.band_correlations_
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def averaging(bands: int, points: int) -> Floats:
    """A matrix that averages neighbouring bands down to at most `points`."""
    points = min(points, bands)
    matrix = np.eye(points)[np.arange(bands) * points // bands]
    averages: Floats = matrix / matrix.sum(axis=0)
    return averages


def _pattern_features(X: Floats, nm: Floats) -> Iterator[Feature]:
    """Every step up to a statistic is linear, so it is applied to the unit vectors, once."""
    series = WeightedFourier().fit(X)
    smooth = series.transform(np.eye(len(nm)))
    for group, name, statistic, needed in INDICES:
        distance = np.abs(nm[:, None] - needed)
        if (distance.min(axis=0) <= 10).all():
            yield Feature(group, name, statistic, smooth[:, distance.argmin(axis=0)])

    for part in [np.arange(len(nm)), *np.array_split(np.arange(len(nm)), SEGMENTS)]:
        if len(part) < 2:
            continue
        curve = smooth[:, part] @ averaging(len(part), POINTS)
        slope, bend = np.diff(curve), np.diff(curve, 2)
        relief = curve - np.outer(curve[:, -1] - curve[:, 0], np.linspace(0, 1, curve.shape[1]))
        for group, statistic, weights in (
            ("mean reflectance", "value", curve.mean(axis=1, keepdims=True)),
            ("standard deviation", "deviation", curve),
            ("peak positions", "peak", relief),
            ("contrast", "energy", slope),
            ("homogeneity", "homogeneity", slope),
            ("entropy", "entropy", curve),
            ("curvature", "energy", bend),
            ("inflection points", "inflections", bend),
        ):
            if weights.size:
                yield Feature(group, f"{group} {nm[part[0]]:.0f}-{nm[part[-1]]:.0f} nm", statistic, weights)

    coarse = averaging(len(nm), 6)
    for i, j in combinations(range(coarse.shape[1]), 2):
        name = "{:.0f} / {:.0f} nm".format(*nm @ coarse[:, [i, j]])
        yield Feature("reflectance ratios", name, "ratio", smooth @ coarse[:, [i, j]])
    fine = averaging(len(nm), 33)
    for at, weights in zip(nm @ (fine[:, 1:] + fine[:, :-1]) / 2, np.diff(smooth @ fine).T, strict=True):
        yield Feature("derivative spectra", f"slope at {at:.0f} nm", "value", weights[:, None], 0.0, True)
    for level in range(1, min(5, len(nm).bit_length())):  # Haar wavelets
        halves = smooth @ averaging(len(nm), 2**level)
        details = halves[:, ::2] - halves[:, 1::2]
        yield Feature("energy of coefficients", f"wavelet energy {level}", "energy", details)
        for k, weights in enumerate(details.T):
            yield Feature("wavelet coefficients", f"wavelet {level}.{k + 1}", "value", weights[:, None])
    for k, weights in enumerate(series.coefficients(np.eye(len(nm))).T[1:5], 1):
        yield Feature("Fourier coefficients", f"cosine {k}", "value", weights.real[:, None])
        yield Feature("Fourier coefficients", f"sine {k}", "value", weights.imag[:, None])
