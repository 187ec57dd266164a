from .exporting import export
from .gaussian_process import GaussianProcess
from .online import OnlineRBFN
from .rbfn import AGRLRBFN, StreamingAGRLRBFN
from .residuals import Residuals
from .served import SpectralModel, TableModel
from .stack import Stack

__all__ = [
    "AGRLRBFN",
    "GaussianProcess",
    "OnlineRBFN",
    "Residuals",
    "SpectralModel",
    "Stack",
    "StreamingAGRLRBFN",
    "TableModel",
    "export",
]
