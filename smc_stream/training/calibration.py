"""How far a model can be trusted, learned from the rows that its folds held out."""

import numpy as np
from scipy.optimize import nnls

from smc_stream.features.folds import splits
from smc_stream.models.served.spectral import doubts
from smc_stream.models.served.texture import Texture, nearest_profile, noise_profile
from smc_stream.models.stack import Stack
from smc_stream.records import Floats, Ints

COVERAGE = 0.9
MAX_PROFILES = 1000


def fit_margins(stack: Stack, y: Floats, possible_pct: tuple[float, float]) -> Floats:
    """Model the size of the errors, then scale it until it covers them (normalised conformal prediction)."""
    value = stack.held_out_.clip(*possible_pct)
    error = np.abs(value - y[stack.held_out_rows_]) + 1e-6
    members = np.column_stack([stack.held_out_members_[name] for name in stack.members_])
    terms = doubts(stack.blend_, value, members, stack.held_out_distance_, y.min())
    size = np.full(len(error), error.mean())
    for _ in range(5):  # a gamma regression
        margins: Floats = nnls(terms / size[:, None], error / size)[0]
        margins[0] += 0.02 * error.mean()
        size = terms @ margins
    by_kind_of_fold = (error / size).reshape(-1, len(y))
    level = min(0.95, COVERAGE * (1 + 1 / (stack.units_ or len(y))))  # a group's errors are much alike
    margins *= np.quantile(by_kind_of_fold, level, axis=1, method="higher").max()
    if (
        not stack.units_
    ):  # a shuffle tests no new soil or day, so there little more is known than the labels' spread
        margins[-1] = max(margins[-1], 2.5 * y.std())
    return margins


def familiar_distance(stack: Stack) -> float:
    """A spectrum is familiar if it is as close to some training row as two typical rows are to each other."""
    return max(1.0, float(np.quantile(stack.held_out_distance_, 0.95)))


def fit_texture(aligned: Floats, fold: Ints) -> Texture:
    every = -(-len(fold) // MAX_PROFILES)
    profiles, fold = noise_profile(aligned[::every]), fold[::every]
    present = ~np.isnan(profiles)
    known = np.where(present, profiles, np.nansum(profiles, axis=0) / np.maximum(present.sum(axis=0), 1))
    distances = [nearest_profile(profiles[test], known[train]) for train, test in splits(fold) if len(train)]
    return Texture(known, max(float(np.quantile(np.concatenate(distances or [np.zeros(1)]), 0.95)), 0.1))
