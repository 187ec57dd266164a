"""From raw spectra to the few numbers that the online model starts from."""

from functools import lru_cache

import numpy as np

from smc_stream.kernels import kernel, summing_kernel
from smc_stream.preprocess import clusters
from smc_stream.preprocess.atmosphere import despike, water_vapour_bands
from smc_stream.preprocess.smoothing import smoothing_matrix
from smc_stream.records import Bools, Floats, Ints

WORKING_BANDS = 128  # finer spectra are averaged down to this before filling and smoothing
REGIONS = 16
CLUSTERS = 12
_WINDOW_NM = 30.0
_LEAST, _MOST = -0.05, 1.5  # noise takes dark bands just below 0, and glints take bright ones above 1
_DARKEST = 0.005
_SPIKE = 0.05
_VEGETATED_NDVI = 0.4


class Axis:
    """What can be worked out once for an instrument's wavelengths."""

    def __init__(self, wavelengths_nm: Floats) -> None:
        self.nm = wavelengths_nm
        self.water_vapour = water_vapour_bands(wavelengths_nm)
        parts = np.array_split(wavelengths_nm, min(len(wavelengths_nm), WORKING_BANDS))
        self.edges = np.cumsum([0, *map(len, parts)])
        self.working_nm = np.array([part.mean() for part in parts])
        regions = np.array_split(np.arange(len(parts)), min(len(parts), REGIONS))
        smoother = smoothing_matrix(self.working_nm, _WINDOW_NM)
        self.to_regions = np.array([smoother[:, region].mean(axis=1) for region in regions])
        self.groups = np.append(0, 1 + np.arange(len(regions)) // 2)  # brightness, then shape by wavelength
        self.red = (self.working_nm >= 640) & (self.working_nm <= 690)
        self.infrared = (self.working_nm >= 770) & (self.working_nm <= 900)

    def covers(self, other: "Axis") -> bool:
        """Whether spectra on this axis can be resampled to the other without reaching past their ends."""
        slack = np.median(np.diff(other.nm)) / 2 if len(other.nm) > 1 else 0
        return bool(self.nm[0] <= other.nm[0] + slack and self.nm[-1] >= other.nm[-1] - slack)

    def screen(self, spectra: Floats, outdoor: Bools) -> Floats:
        """Set impossible, spiking and hidden bands to NaN; return the share of each row that failed."""
        for row in np.flatnonzero(_drop_impossible(spectra)):
            spectra[row] = despike(spectra[row], least=_SPIKE)
        hidden = outdoor[:, None] & self.water_vapour if outdoor.any() else np.False_
        failed: Floats = np.count_nonzero(np.isnan(spectra) & ~hidden, axis=1) / len(self.nm)
        if hidden.any():
            spectra[hidden] = np.nan
        return failed

    def describe(
        self, spectra: Floats, centres: Floats, counts: Floats, learn: Bools
    ) -> tuple[Floats, Bools]:
        """Fill, smooth and reduce to log brightness and shape. Also says which spectra show vegetation."""
        features, ndvi = _describe(
            spectra,
            self.edges,
            self.working_nm,
            self.to_regions,
            self.red,
            self.infrared,
            centres,
            counts,
            learn,
        )
        return features, ndvi > _VEGETATED_NDVI


@lru_cache(maxsize=256)
def axis_of(wavelengths_nm: bytes) -> Axis:
    return Axis(np.frombuffer(wavelengths_nm, "<f8"))


@kernel
def _drop_impossible(spectra: Floats) -> Bools:
    """Returns which rows are jagged enough to be worth despiking."""
    jagged = np.zeros(len(spectra), np.bool_)
    for i, row in enumerate(spectra):
        for j in range(len(row)):
            row[j] = row[j] if _LEAST <= row[j] <= _MOST else np.nan
        steps = lit = 0
        for j in range(len(row)):
            lit += row[j] > _DARKEST
        for j in range(0 if lit else len(row)):  # a shut shutter
            row[j] = np.nan
        for j in range(1, len(row)):
            steps += abs(row[j] - row[j - 1]) > _SPIKE
        jagged[i] = 0 < steps < len(row) // 8  # where most steps are large, none is a spike
    return jagged


@summing_kernel
def _describe(
    spectra: Floats,
    edges: Ints,
    working_nm: Floats,
    to_regions: Floats,
    red: Bools,
    infrared: Bools,
    centres: Floats,
    counts: Floats,
    learn: Bools,
) -> tuple[Floats, Floats]:
    regions = len(to_regions)
    features, ndvi, x = (
        np.zeros((len(spectra), 1 + regions)),
        np.empty(len(spectra)),
        np.empty(len(working_nm)),
    )
    for i, row in enumerate(spectra):
        for j in range(len(x)):
            total, seen = 0.0, 0
            for band in range(edges[j], edges[j + 1]):
                if not np.isnan(row[band]):
                    total, seen = total + row[band], seen + 1
            x[j] = total / seen
        clusters.fill(centres, counts, working_nm, x)
        if learn[i]:
            clusters.absorb(centres, counts, x)

        shape = features[i, 1:]
        reds = infrareds = red_bands = infrared_bands = 0.0
        for j in range(len(x)):
            reds, red_bands = reds + red[j] * x[j], red_bands + red[j]
            infrareds, infrared_bands = infrareds + infrared[j] * x[j], infrared_bands + infrared[j]
        reds, infrareds = reds / red_bands, infrareds / infrared_bands
        ndvi[i] = (infrareds - reds) / (infrareds + reds)
        for k in range(regions):
            smoothed = 0.0
            for j in range(len(x)):
                smoothed += x[j] * to_regions[k, j]
            shape[k] = np.log(max(smoothed, _DARKEST))
            features[i, 0] += shape[k] / regions
        for k in range(regions):
            shape[k] = (shape[k] - features[i, 0]) / np.sqrt(regions)
    return features, ndvi
