"""The demo's fields and what happens to each. A larger farm repeats them."""

from dataclasses import dataclass
from typing import Literal

from smc_stream.config import Field
from smc_stream.times import DAY

HISTORY = 45 * DAY
"""How long after its start the farm has most to show: start it this long ago for a demo."""


@dataclass(frozen=True)
class Plot:
    name: str
    texture: str
    crop: str
    root_depth_cm: float
    crop_coefficient: float
    # A careful grower waters early, a frugal one just in time, and an absent one has stopped.
    grower: Literal["careful", "frugal", "absent"] = "careful"
    probes: bool = True
    spectrometer: bool = False
    metered: bool = True  # irrigation is logged
    fault: Literal["", "dead", "silent", "battery"] = ""  # of the middle probe

    def field(self) -> Field:
        return Field(texture=self.texture, crop=self.crop, root_depth_cm=self.root_depth_cm)


PLOTS = (
    Plot("Sandy Rise", "sandy loam", "potato", 60, 1.1, grower="absent"),
    Plot("Mill Meadow", "loam", "tomato", 90, 1.1, grower="frugal", spectrometer=True),
    Plot("Long Acre", "silt loam", "maize", 120, 1.1),
    Plot("Trial Plot", "silt", "soybean", 60, 0.8, probes=False, spectrometer=True),
    Plot("River Flat", "silty clay loam", "soybean", 90, 1.0, fault="dead"),
    Plot("Old Orchard", "loam", "almond", 120, 0.9, metered=False),
    Plot("South Slope", "sandy loam", "wine grape", 120, 0.7, fault="battery"),
    Plot("Clay Bottom", "clay", "cotton", 90, 1.0, fault="silent"),
)
