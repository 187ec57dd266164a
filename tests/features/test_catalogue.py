import numpy as np
import pytest

from smc_stream.features import SpectralFeatures, WeightedFourier
from smc_stream.features.statistics import evaluate
from tests.soils import NM, spectra

X, Y, _ = spectra(100)
FULL_RANGE = np.arange(400, 2400, 10.0)


def test_every_feature_that_the_paper_lists_for_a_record_has_a_group():
    features = SpectralFeatures(FULL_RANGE).fit(spectra(100, nm=FULL_RANGE)[0], Y)
    assert set(features.groups_) == {
        *("mean reflectance", "standard deviation", "peak positions", "NDVI", "SMI", "ratio indices"),
        *("contrast", "homogeneity", "entropy", "curvature", "inflection points", "wavelet coefficients"),
        *("energy of coefficients", "reflectance ratios", "derivative spectra", "Fourier coefficients"),
        *("principal components", "pairwise correlations", "correlation groups", "representative bands"),
        *("canonical variates", "regression weights", "standardised coefficients", "higher-order terms"),
    }
    assert len(set(features.get_feature_names_out())) == len(features.groups_)


def test_features_equal_their_definitions_and_an_index_needs_its_bands():
    features = SpectralFeatures(NM).fit(X, Y)
    table = dict(zip(features.get_feature_names_out(), features.transform(X).T, strict=True))
    red, infrared = X[:, NM == 670][:, 0], X[:, NM == 800][:, 0]
    np.testing.assert_allclose(table["NDVI"], (infrared - red) / (infrared + red), atol=0.006)
    np.testing.assert_allclose(table["mean reflectance 450-1040 nm"], X.mean(axis=1), atol=0.002)
    assert abs(np.corrcoef(table["canonical variate 1"], Y)[0, 1]) > 0.99
    assert "water band index" in table
    assert "NSMI" not in table


def test_a_selection_computes_only_its_own_features():
    features, selected = SpectralFeatures(NM).fit(X, Y), np.array([0, 3, 70, 90])
    recipe = features.recipe(selected)
    assert recipe[0].size < features.recipe()[0].size / 10
    np.testing.assert_allclose(evaluate(X, *recipe), features.transform(X)[:, selected], atol=1e-12)


def test_held_out_features_know_nothing_of_random_labels():
    labels = np.random.default_rng(5).normal(size=len(X))
    features = SpectralFeatures(NM, ["canonical variates"]).fit(X, labels)
    assert abs(np.corrcoef(features.transform(X)[:, 0], labels)[0, 1]) > 0.2
    assert abs(np.corrcoef(features.transform_held_out(X, labels)[:, 0], labels)[0, 1]) < 0.2


def test_an_unknown_group_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match=r"ndvi.*NDVI"):
        SpectralFeatures(NM, ["ndvi"]).fit(X, Y)


@pytest.mark.parametrize("noise", [0.001, 0.02])
def test_weighted_frequencies_match_the_best_cut_off_whatever_the_noise(noise):
    true, noisy = (spectra(100, nm=FULL_RANGE, noise=each)[0] for each in (0, noise))
    errors = {cut: (WeightedFourier(cut).fit_transform(noisy) - true).std() for cut in (None, 5, 15, 40, 100)}
    assert errors.pop(None) < 1.3 * min(errors.values())
