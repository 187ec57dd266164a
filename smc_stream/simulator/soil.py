"""Three layers of soil under every field, and the growers who water them."""

from collections.abc import Sequence

import numpy as np

from smc_stream.records import Floats
from smc_stream.simulator.plots import Plot

LAYERS = 3
EFFICIENCY = 0.85
_ROOT_SHARE = np.array([0.45, 0.33, 0.22])
_SPRINKLER_MM_H = 6.0
_TEMPERATURE_LAG_H_CM = 0.8
_ABSENT_DAYS = 10


class Soil:
    """Water in mm above the wilting point, with a row per field and a column per layer."""

    def __init__(self, plots: Sequence[Plot], rng: np.random.Generator):
        soils = {plot: plot.field().soil() for plot in set(plots)}
        capacity, wilting, refill = (
            np.array([getattr(soils[plot], name) for plot in plots])
            for name in ("field_capacity_pct", "wilting_point_pct", "refill_pct")
        )
        layer_cm = np.array([plot.root_depth_cm for plot in plots]) / LAYERS
        self.depth_cm = np.outer(layer_cm, np.arange(LAYERS) + 0.5)
        self.temperature_c = np.full(self.depth_cm.shape, 20.0)
        self._wilting_pct, self._mm_per_pct = wilting, layer_cm / 10
        self._capacity_mm = (capacity - wilting) * self._mm_per_pct  # of one layer
        self._saturated_mm = self._capacity_mm + 10 * self._mm_per_pct
        self._allowed_mm = (capacity - refill) * self._mm_per_pct * LAYERS
        self._drainage_h = capacity / 3  # heavy soils hold more, and let go of it later
        self._crop_coefficient = np.array([plot.crop_coefficient for plot in plots])
        self._grower = np.array([plot.grower for plot in plots])
        self._water_mm = np.outer(self._capacity_mm * rng.uniform(0.8, 1, len(plots)), np.ones(LAYERS))
        self._to_apply_mm = np.zeros(len(plots))

    @property
    def moisture_pct(self) -> Floats:
        return np.asarray(self._wilting_pct[:, None] + self._water_mm / self._mm_per_pct[:, None])

    def plan_irrigation(self, et0_mm_day: float, days_left: float) -> None:
        """Each grower's daily decision, `days_left` before the end of HISTORY."""
        use_mm = et0_mm_day * self._crop_coefficient
        depletion_mm = LAYERS * self._capacity_mm - self._water_mm.sum(axis=1)
        # The frugal grower gives only enough to end HISTORY about two days from the refill point.
        frugal = self._grower == "frugal"
        leave_mm = frugal * np.maximum(self._allowed_mm - use_mm * (1.8 + max(days_left, 0)), 0)
        limit_mm = np.maximum(self._allowed_mm - np.where(frugal, 2, 6) * use_mm, 0.3 * self._allowed_mm)
        limit_mm = np.where(leave_mm > 0, leave_mm + 0.7 * use_mm, limit_mm)
        present = (self._grower != "absent") | (days_left > _ABSENT_DAYS)
        self._to_apply_mm = np.where(present & (depletion_mm > limit_mm), depletion_mm - leave_mm, 0)

    def step(self, rain_mm: float, et0_mm: float, air_temp_c: float, step_h: float) -> Floats:
        """Infiltrate, drain and dry for one step. Returns what each field's sprinklers gave, in mm."""
        water = self._water_mm
        irrigation_mm = np.minimum(self._to_apply_mm, _SPRINKLER_MM_H * step_h)
        self._to_apply_mm -= irrigation_mm
        flow_mm, draining = irrigation_mm + rain_mm, -np.expm1(-step_h / self._drainage_h)
        for layer in water.T:
            layer += flow_mm
            flow_mm = np.maximum(
                draining * np.maximum(layer - self._capacity_mm, 0), layer - self._saturated_mm
            )
            layer -= flow_mm
        # The crop uses less once it is past the refill point (FAO-56 eq. 84).
        stress = np.minimum(water.sum(axis=1) / (LAYERS * self._capacity_mm - self._allowed_mm), 1)
        uptake = water * _ROOT_SHARE
        water -= uptake * (et0_mm * self._crop_coefficient * stress / uptake.sum(axis=1))[:, None]
        following = -np.expm1(-step_h / (_TEMPERATURE_LAG_H_CM * self.depth_cm))
        self.temperature_c += following * (air_temp_c - self.temperature_c)
        return irrigation_mm / EFFICIENCY
