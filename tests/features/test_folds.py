import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from smc_stream.features import assign_folds

COLUMNS = st.lists(st.integers(0, 30), min_size=2, max_size=60).filter(lambda values: len(set(values)) > 1)


@given(COLUMNS)
def test_a_group_is_never_split(groups):
    fold = assign_folds(len(groups), groups=groups, times=range(len(groups)))
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
    assert len(set(fold)) == min(5, len(set(groups)))


@given(COLUMNS)
def test_blocks_of_time_follow_each_other_and_keep_ties_together(times):
    fold = assign_folds(len(times), times=times)
    assert (np.diff(fold[np.argsort(times)]) >= 0).all()
    assert len(set(zip(times, fold, strict=True))) == len(set(times))
    assert 2 <= len(set(fold)) <= 5


def test_blocks_end_at_the_nights():
    day = np.repeat(np.arange(5), [25, 35, 30, 38, 22])
    assert (assign_folds(150, times=day * 1440 + np.arange(150)) == day).all()


def test_one_group_and_one_time_mean_a_shuffle():
    fold = assign_folds(100, groups=["a"] * 100, times=[7] * 100)
    assert np.bincount(fold).tolist() == [20] * 5
    assert (np.diff(fold) < 0).any()
