"""The farm's settings."""

from smc_stream.config.farm import Device, Farm, load_farm
from smc_stream.config.field import Field
from smc_stream.config.setup import DeviceSetup, FieldSetup

__all__ = ["Device", "DeviceSetup", "Farm", "Field", "FieldSetup", "load_farm"]
