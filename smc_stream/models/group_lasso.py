"""The adaptive group lasso (AGRL), which decides the feature groups that the Gaussian units see."""

import numpy as np

from smc_stream.kernels import kernel
from smc_stream.records import Floats, Ints


def group_relevance(inputs: Floats, labels: Floats, groups: Ints, penalty: float) -> Floats:
    """Each group's share of a sparse linear fit; exactly 0 for a dropped group.

    `inputs` are standardised. `penalty` is a fraction of the one that would drop every group.
    """
    gram, moment = inputs.T @ inputs / len(inputs), inputs.T @ (labels - labels.mean()) / len(inputs)
    ridge = np.linalg.solve(gram + 0.01 * np.eye(len(gram)), moment)
    weights = 1 / np.maximum(_norms(ridge, groups), 1e-12)  # groups that the ridge fit needs cost little
    costs = penalty * (_norms(moment, groups) / weights).max() * weights
    step = 1 / max(np.linalg.eigvalsh(gram)[-1], 1e-12)
    norms = _norms(_proximal_descent(gram, moment, groups, costs, step, ridge), groups)
    return norms / norms.sum() if norms.any() else np.full(len(norms), 1 / len(norms))


def _norms(vector: Floats, groups: Ints) -> Floats:
    return np.sqrt(np.bincount(groups, vector**2))


@kernel
def _proximal_descent(
    gram: Floats, moment: Floats, groups: Ints, costs: Floats, step: float, start: Floats
) -> Floats:
    """FISTA (Beck and Teboulle 2009) with the group soft threshold."""
    fit, ahead, moved, squares = start.copy(), start.copy(), start.copy(), np.zeros(len(costs))
    for iteration in range(100):
        squares[:] = 0
        for j in range(len(fit)):
            slope = -moment[j]
            for k in range(len(fit)):
                slope += gram[j, k] * ahead[k]
            moved[j] = ahead[j] - step * slope
            squares[groups[j]] += moved[j] ** 2
        for j in range(len(fit)):
            norm, cut = np.sqrt(squares[groups[j]]), step * costs[groups[j]]
            shrunk = moved[j] * (1 - cut / norm) if norm > cut else 0.0
            ahead[j] = shrunk + iteration / (iteration + 3) * (shrunk - fit[j])
            fit[j] = shrunk
    return fit
