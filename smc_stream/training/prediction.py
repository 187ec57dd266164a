"""Treats a file's spectra as the stream would, and gives estimates in the stream's columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from smc_stream.config import Farm
from smc_stream.formats import SpectraTable
from smc_stream.models.served import SpectralModel
from smc_stream.preprocess.spectra import axis_of


def screened(table: SpectraTable, farm: Farm) -> SpectraTable:
    """Impossible bands, spikes, and an outdoor instrument's water-vapour windows become missing."""
    outdoor = {name for name, device in farm.devices.items() if device.outdoor}
    devices = [""] * len(table) if table.device is None else table.device
    spectra = table.reflectance.copy()
    axis_of(table.wavelengths_nm.tobytes()).screen(spectra, np.array([name in outdoor for name in devices]))
    return replace(table, reflectance=spectra)


def estimates_table(model: SpectralModel, table: SpectraTable) -> pd.DataFrame:
    nm, spectra, rows = table.wavelengths_nm, table.reflectance, np.arange(len(table))
    value, low, high, unfamiliar = model.estimate(nm, spectra)
    empty, unreadable = np.isnan(value), np.isin(rows, list(table.problems))
    axis = axis_of(nm.tobytes())
    _, vegetated = axis.describe(spectra, np.zeros((0, len(axis.working_nm))), np.zeros(0), rows < 0)
    flags = {
        "unreadable": unreadable,
        "too_few_bands": empty & ~unreadable,
        "vegetated": vegetated & ~empty,
        "filled_bands": np.isnan(spectra).any(axis=1) & ~empty,
    }
    values = dict.fromkeys(("moisture_pct", "moisture_grav_pct"), np.full(len(table), np.nan))
    return pd.DataFrame(
        {
            "row": rows + 1,
            **values | {model.basis: value},
            "low_pct": low,
            "high_pct": high,
            "rbfn_pct": model.rbfn_pct(nm, spectra),
            "stack_pct": np.nan if model.about.kind == "rbfn" else value,
            "unfamiliar": np.where(unfamiliar, "true", "false"),
            "flags": [" ".join(name for name in flags if flags[name][row]) for row in rows],
            "model": model.id,
        }
    ).round(5)
