import numpy as np
import pytest

from smc_stream.features import HCSWO, grey_wolf, spider_wasp

RNG = np.random.default_rng(0)
SOURCES = RNG.normal(size=(200, 20))
X = SOURCES.repeat(3, axis=1) * np.tile([1, -2, 5], 20) + RNG.normal(0, 0.05, (200, 60))
Y = SOURCES[:, [2, 7, 15]] @ [3, -2, 1] + RNG.normal(0, 0.2, 200)


def test_one_copy_of_each_useful_feature_is_kept():
    selector = HCSWO().fit(X, Y)
    sources = selector.get_support(indices=True) // 3
    assert len(set(sources)) == len(sources) < 8
    assert sources[np.argsort(-selector.contributions_)[:3]].tolist() == [2, 7, 15]


def test_no_more_than_the_limit_are_kept():
    assert HCSWO(max_features=2).fit(X, Y).get_support().sum() == 2


@pytest.mark.parametrize("search", [grey_wolf, spider_wasp])
def test_a_search_keeps_its_budget_and_bounds_and_beats_random_trials(search):
    target, tried = np.linspace(0.2, 0.9, 8), []

    def cost(point):
        tried.append(point.copy())
        return np.square(point - target).sum()

    best = search(cost, 8, 12, 50)
    assert len(tried) == 12 * 51
    assert 0 <= np.min(tried) <= np.max(tried) <= 1
    assert cost(best) == np.square(tried - target).sum(axis=1).min()
    assert cost(best) < np.square(RNG.random((612, 8)) - target).sum(axis=1).min() / 3
