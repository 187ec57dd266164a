"""Made-up soil spectra: each soil has its own colour, and water darkens it and deepens a valley."""

import numpy as np
import pandas as pd

NM = np.arange(450, 1050, 10.0)


def spectra(rows=60, seed=0, nm=NM, noise=0.0005):
    """Reflectance, moisture, and each row's soil."""
    rng = np.random.default_rng(seed)
    soil, moisture = np.arange(rows) // 5, rng.uniform(2, 40, rows)
    level, slope = rng.uniform([0.25, 0.05], [0.35, 0.15], (soil[-1] + 1, 2))[soil].T
    dry = level[:, None] + slope[:, None] * (nm - 750) / 300
    absorption = 0.012 + 0.01 * np.exp(-(((nm - 970) / 40) ** 2))
    return dry * np.exp(-np.outer(moisture, absorption)) + rng.normal(0, noise, dry.shape), moisture, soil


def frame(rows=60, seed=0, nm=NM, **columns):
    X, moisture, _ = spectra(rows, seed, nm)
    return pd.DataFrame(X.round(5), columns=[f"{band:g}" for band in nm]).assign(
        moisture_pct=moisture.round(2), **columns
    )
