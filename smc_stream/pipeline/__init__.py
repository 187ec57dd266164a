"""Per-field state and the step."""

from smc_stream.pipeline.step import Pipeline

__all__ = ["Pipeline"]
