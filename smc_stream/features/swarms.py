"""Two searches for the point of least cost in the unit cube. Each costs `agents * (rounds + 1)` calls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from smc_stream.records import Floats

Cost = Callable[[Floats], float]


def grey_wolf(cost: Cost, dimensions: int, agents: int, rounds: int, seed: Any = 0) -> Floats:
    """Grey wolf optimisation (Mirjalili et al. 2014): the pack closes in on the three best points so far.

    >>> grey_wolf(lambda x: float(((x - 0.3) ** 2).sum()), 2, 10, 30).round(1).tolist()
    [0.3, 0.3]
    """
    rng = np.random.default_rng(seed)
    pack = rng.random((agents, dimensions))
    best = [(cost(wolf), wolf) for wolf in pack]
    for reach in np.linspace(2, 0, rounds, endpoint=False):
        best = sorted(best, key=lambda entry: entry[0])[:3]
        leaders = np.array([wolf for _, wolf in best])[:, None]
        stride, pull = rng.random((2, len(leaders), *pack.shape))
        pack = (
            (leaders - reach * (2 * stride - 1) * np.abs(2 * pull * leaders - pack)).mean(axis=0).clip(0, 1)
        )
        best += [(cost(wolf), wolf) for wolf in pack]
    point: Floats = min(best, key=lambda entry: entry[0])[1]
    return point


def spider_wasp(cost: Cost, dimensions: int, agents: int, rounds: int, seed: Any = 0) -> Floats:
    """Spider wasp optimisation (Abdel-Basset et al. 2023). A wasp moves only to a better place.

    The equations' numbers are those of the AGRL-RBFN paper.

    >>> spider_wasp(lambda x: float(((x - 0.3) ** 2).sum()), 2, 10, 60).round(1).tolist()
    [0.3, 0.3]
    """
    rng = np.random.default_rng(seed)
    wasps = rng.random((agents, dimensions))
    costs = np.array([cost(wasp) for wasp in wasps])
    for early in np.linspace(1, 0, rounds, endpoint=False):
        hunting = rng.random() < 0.6
        for k, wasp in enumerate(wasps):
            v, w, x = (wasps[other] for other in rng.integers(agents, size=3))
            first, q, angle = rng.random() < 0.5, rng.random(), rng.uniform(-2, 1)
            if not hunting:  # mating: a crossover with a male, bred toward the better of two others
                better, worse = sorted(rng.integers(agents, size=2), key=costs.__getitem__)
                male = v + np.exp(angle) * abs(rng.normal()) * (wasps[better] - wasps[worse])
                moved = np.where(rng.random(dimensions) < 0.3, male, wasp)
            elif k >= agents * early:  # nesting (26)
                nest = wasps[costs.argmin()]
                flight = abs(rng.standard_cauchy()) * q * (v - wasp)
                scatter = (1 - q) * (rng.random(dimensions) < 0.5) * (w - x)
                moved = nest + np.cos(2 * np.pi * angle) * (nest - wasp) if first else v + flight + scatter
            elif rng.random() < early:  # searching (23)
                drift = np.cos(2 * np.pi * angle) / (1 + np.exp(angle)) * rng.random(dimensions)
                moved = wasp + abs(rng.normal()) * q * (v - w) if first else x + drift
            elif first:  # following (24)
                moved = wasp + 2 * early * (2 * q - 1) * np.abs(2 * rng.random(dimensions) * v - wasp)
            else:  # escaping (24)
                moved = wasp * (1 + rng.uniform(-early, early, dimensions))
            moved = moved.clip(0, 1)
            if (price := cost(moved)) < costs[k]:
                wasps[k], costs[k] = moved, price
    point: Floats = wasps[costs.argmin()]
    return point
