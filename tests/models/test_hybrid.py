import numpy as np
import pytest

from smc_stream.errors import InputError
from smc_stream.features import Standardise
from smc_stream.models import HybridNetwork, TableModel, export
from smc_stream.models.hybrid import ABLATIONS
from smc_stream.models.served.steps import Network
from tests.soils import spectra

SPECTRA, Y, _ = spectra(96, nm=np.linspace(450, 1040, 21))
X = Standardise().fit_transform(SPECTRA)


@pytest.mark.parametrize("name", ABLATIONS)
def test_each_variant_learns_and_runs_the_same_in_onnx(name):
    network = HybridNetwork(**ABLATIONS[name] | {"units": 10, "epochs": 20, "wolves": 0}).fit(X, Y)
    served = TableModel.from_bytes(export(network, X[:5]).to_bytes())
    assert network.score(X, Y) > 0.6
    np.testing.assert_allclose(served.predict(X), network.predict(X), atol=1e-4)
    np.testing.assert_allclose([served.predict([row])[0] for row in X], served.predict(X), atol=1e-4)


def test_the_search_picks_within_its_bounds_and_repeats_exactly():
    first, second = (HybridNetwork(units=10, epochs=6, wolves=3, rounds=1).fit(X, Y) for _ in range(2))
    assert first.units_ in (2, 4, 6, 8, 10)
    assert 2 <= first.epochs_ <= 6
    assert export(first, X).to_bytes() == export(second, X).to_bytes()


def test_a_file_whose_network_is_no_graph_is_refused():
    with pytest.raises(InputError, match="network does not run"):
        TableModel.from_bytes(TableModel(3, Network(np.arange(50, dtype=np.uint8))).to_bytes())
