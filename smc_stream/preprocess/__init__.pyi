from .adak import AdaKMCC
from .savgol import SavitzkyGolay

__all__ = ["AdaKMCC", "SavitzkyGolay"]
