"""Ways to look at spectra (a row each) that need no fitting."""

from collections.abc import Callable

import numpy as np

from smc_stream.records import Floats

DARK = 0.005
"""Added before a logarithm, so that noise in a band near zero does not become a deep valley."""


def log(reflectance: Floats) -> Floats:
    """Water absorbs by Beer's law, so its effect is nearly linear in this view."""
    return np.log(np.maximum(reflectance, 0) + DARK)


def centre(spectra: Floats) -> Floats:
    """After `log`, this takes out brightness, which also follows the light and the surface's roughness."""
    centred: Floats = spectra - spectra.sum(axis=1, keepdims=True) / spectra.shape[1]
    return centred


def snv(spectra: Floats) -> Floats:
    """The standard normal variate: each spectrum's shape, without its level or contrast."""
    centred = centre(spectra)
    shape: Floats = centred / np.sqrt(np.vecdot(centred, centred) / spectra.shape[1] + 1e-10)[:, None]
    return shape


VIEWS: dict[str, Callable[[Floats], Floats]] = {"log": log, "centre": centre, "snv": snv}
