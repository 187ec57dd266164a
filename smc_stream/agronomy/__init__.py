"""Evapotranspiration, the water balance and alert rules."""
