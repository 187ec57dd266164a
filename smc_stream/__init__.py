"""Soil moisture estimates, forecasts and alerts from streams of spectra, probes and weather."""
