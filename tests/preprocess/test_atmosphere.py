import numpy as np
import pytest

from smc_stream.errors import InputError
from smc_stream.preprocess.atmosphere import despike, empirical_line, flat_field

NM = np.arange(400, 2400, 4.0)
SOIL = 0.1 + NM / 8000 - 0.2 * np.exp(-(((NM - 1940) / 40) ** 2)) + 0.08 * (NM > 1000)


def counts(reflectance):
    return 200 + NM / 10 + reflectance * 4000 * np.exp(-NM / 1500)


def test_references_undo_the_light_and_the_haze():
    np.testing.assert_allclose(flat_field(counts(SOIL), counts(0), counts(0.95), panel=0.95), SOIL)
    targets = [0.05, 0.3, 0.6]
    np.testing.assert_allclose(empirical_line(counts(SOIL), [counts(t) for t in targets], targets), SOIL)


def test_one_target_is_no_line():
    with pytest.raises(InputError, match="two or more targets"):
        empirical_line(counts(SOIL), [counts(0.5)], [0.5])


def test_despiking_takes_spikes_and_leaves_valleys_steps_and_the_neighbours_of_gaps():
    spoiled = SOIL.copy()
    spoiled[[50, 200, 201, 300]] += [0.5, -0.2, -0.2, np.nan]
    clean, despiked = despike([SOIL, spoiled])
    np.testing.assert_array_equal(clean, SOIL)
    assert np.flatnonzero(np.isnan(despiked)).tolist() == [50, 200, 201, 300]
