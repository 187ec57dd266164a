"""A seeded farm with plausible physics, for the demo, benchmarks and tests."""

from smc_stream.simulator.farm import SENSORS, SimulatedFarm
from smc_stream.simulator.plots import HISTORY

__all__ = ["HISTORY", "SENSORS", "SimulatedFarm"]
