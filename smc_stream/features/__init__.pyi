from .components import PrincipalComponents, Standardise
from .folds import assign_folds

__all__ = ["PrincipalComponents", "Standardise", "assign_folds"]
