from .catalogue import SpectralFeatures
from .components import PrincipalComponents, Standardise
from .folds import assign_folds
from .fourier import WeightedFourier
from .selection import HCSWO
from .swarms import grey_wolf, spider_wasp

__all__ = [
    "HCSWO",
    "PrincipalComponents",
    "SpectralFeatures",
    "Standardise",
    "WeightedFourier",
    "assign_folds",
    "grey_wolf",
    "spider_wasp",
]
