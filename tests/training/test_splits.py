import numpy as np
from scipy.spatial.distance import cdist

from smc_stream.training import spxy
from smc_stream.training.splits import protocols
from tests.soils import spectra


def test_spxy_follows_its_definition():
    X, y, _ = spectra(50)
    distance = sum(d / d.max() for d in (cdist(X, X), cdist(y[:, None], y[:, None])))
    chosen = list(np.unravel_index(distance.argmax(), distance.shape))
    while len(chosen) < 40:
        chosen.append(distance[chosen].min(axis=0).argmax())
    train, test = spxy(X, y)
    assert train.tolist() == sorted(chosen)
    assert sorted([*train, *test]) == list(range(50))


def test_a_shuffle_stands_beside_unseen_times_and_never_beside_groups():
    times = np.arange(120)
    assert list(protocols(120, None, None, None)) == ["shuffled"]
    assert list(protocols(120, None, times, times * 0)) == ["shuffled", "unseen hours"]
    assert list(protocols(120, times % 7, times, times // 40)) == ["unseen group", "unseen day"]
    for days, count in (times // 40, 3), (times // 4, 5):
        splits = protocols(120, None, times, days)["unseen day"]
        assert len(splits) == count
        assert not any(set(days[train]) & set(days[test]) for train, test in splits)
