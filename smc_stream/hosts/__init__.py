"""The two shells around the pipeline."""
