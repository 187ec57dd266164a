from .exporting import export
from .gaussian_process import GaussianProcess
from .residuals import Residuals
from .served import SpectralModel, TableModel
from .stack import Stack

__all__ = ["GaussianProcess", "Residuals", "SpectralModel", "Stack", "TableModel", "export"]
