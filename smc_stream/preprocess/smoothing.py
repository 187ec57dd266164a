"""Savitzky-Golay smoothing: a local polynomial fit, on any spacing, along wavelength or time."""

import numpy as np

from smc_stream.kernels import kernel
from smc_stream.records import Floats


def smoothing_matrix(wavelengths_nm: Floats, window_nm: float, order: int = 2, derivative: int = 0) -> Floats:
    """The matrix S for which `spectra @ S` is smoothed. A window always has enough bands for the fit."""
    size = len(wavelengths_nm)
    matrix = np.zeros((size, size))
    for band, centre in enumerate(wavelengths_nm):
        offsets = (wavelengths_nm - centre) / window_nm
        count = max(order + 1, np.count_nonzero(np.abs(offsets) <= 0.5))
        window = np.argsort(np.abs(offsets), kind="stable")[:count]
        fit = np.linalg.pinv(np.vander(offsets[window], min(order + 1, len(window)), increasing=True))
        if derivative < len(fit):
            matrix[window, band] = fit[derivative] * np.prod(range(1, derivative + 1)) / window_nm**derivative
    return matrix


@kernel
def smooth_newest(ages: Floats, values: Floats) -> float:
    """The value at age 0 of a parabola through recent readings, kept within their range so it cannot ring."""
    count = len(values)
    if count < 4:
        return float(values[-1])
    s1 = s2 = s3 = s4 = t0 = t1 = t2 = 0.0
    low = high = values[0]
    for i in range(count):
        age, value = ages[i] / ages[0], values[i]
        s1, s2, s3, s4 = s1 + age, s2 + age**2, s3 + age**3, s4 + age**4
        t0, t1, t2 = t0 + value, t1 + age * value, t2 + age**2 * value
        low, high = min(low, value), max(high, value)
    # Cramer's rule for the constant term of the normal equations.
    c0, c1, c2 = s2 * s4 - s3 * s3, s2 * s3 - s1 * s4, s1 * s3 - s2 * s2
    determinant = count * c0 + s1 * c1 + s2 * c2
    if determinant < 1e-6:  # readings bunched in time
        return float(values[-1])
    return float(min(max((c0 * t0 + c1 * t1 + c2 * t2) / determinant, low), high))
