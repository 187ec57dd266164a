from .exporting import export
from .gaussian_process import GaussianProcess
from .hybrid import HybridNetwork
from .online import OnlineRBFN
from .rbfn import AGRLRBFN, StreamingAGRLRBFN
from .residuals import Residuals
from .served import SpectralModel, TableModel
from .spectral_rbfn import SpectralRBFN
from .stack import Stack

__all__ = [
    "AGRLRBFN",
    "GaussianProcess",
    "HybridNetwork",
    "OnlineRBFN",
    "Residuals",
    "SpectralModel",
    "SpectralRBFN",
    "Stack",
    "StreamingAGRLRBFN",
    "TableModel",
    "export",
]
