"""Splits, metrics, refreshes and reports."""
