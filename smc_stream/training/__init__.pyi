from .evaluation import evaluate
from .spectral import train_spectral
from .splits import spxy
from .streamed import evaluate_stream

__all__ = ["evaluate", "evaluate_stream", "spxy", "train_spectral"]
