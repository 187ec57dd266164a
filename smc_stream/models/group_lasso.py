"""The adaptive group lasso (AGRL), which decides the feature groups that the Gaussian units see."""

import numpy as np

from smc_stream.kernels import kernel
from smc_stream.records import Floats, Ints


@kernel
def relevance(gram: Floats, moment: Floats, groups: Ints, penalty: float) -> Floats:
    """Each group's share of a sparse linear fit; exactly 0 for a dropped group.

    `gram` is the inputs' covariance and `moment` their covariance with the label. `penalty` is a fraction of
    the one that would drop every group.
    """
    costs, fit = np.zeros(groups.max() + 1), np.zeros(len(moment))
    norms = _descend(gram, moment, groups, costs, fit)  # a ridge fit: the groups that it needs cost little
    pulls = _norms(moment, groups, len(costs))
    most = 0.0
    for g in range(len(costs)):
        most = max(most, pulls[g] * norms[g])
    for g in range(len(costs)):
        costs[g] = penalty * most / max(norms[g], 1e-12)
    norms = _descend(gram, moment, groups, costs, fit)
    total = norms.sum()
    for g in range(len(norms)):
        norms[g] = norms[g] / total if total > 0 else 1 / len(norms)
    return norms


@kernel
def _norms(vector: Floats, groups: Ints, count: int) -> Floats:
    norms = np.zeros(count)
    for j in range(len(vector)):
        norms[groups[j]] = np.sqrt(norms[groups[j]] ** 2 + vector[j] ** 2)
    return norms


@kernel
def _descend(gram: Floats, moment: Floats, groups: Ints, costs: Floats, fit: Floats) -> Floats:
    """Improve `fit` by FISTA (Beck and Teboulle 2009) with the group soft threshold; return its norms."""
    size, trace = len(fit), 1e-12
    for j in range(size):
        trace += gram[j, j]
    ridge, step = 0.01 * trace / size, 0.99 / trace
    ahead, moved = fit.copy(), fit.copy()
    for iteration in range(80):
        for j in range(size):
            slope = ridge * ahead[j] - moment[j]
            for k in range(size):
                slope += gram[j, k] * ahead[k]
            moved[j] = ahead[j] - step * slope
        norms = _norms(moved, groups, len(costs))
        for j in range(size):
            norm, cut = norms[groups[j]], step * costs[groups[j]]
            shrunk = moved[j] * (1 - cut / norm) if norm > cut else 0.0
            ahead[j] = shrunk + iteration / (iteration + 3) * (shrunk - fit[j])
            fit[j] = shrunk
    return _norms(fit, groups, len(costs))
