from .spectral import train_spectral

__all__ = ["train_spectral"]
