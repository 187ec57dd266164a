"""A model's estimates for a file, with the columns of the stream's `estimates`."""

import numpy as np
import pandas as pd

from smc_stream.formats import SpectraTable
from smc_stream.models.served import SpectralModel


def estimates_table(model: SpectralModel, table: SpectraTable) -> pd.DataFrame:
    nm, spectra = table.wavelengths_nm, table.reflectance
    value, low, high, unfamiliar = model.estimate(nm, spectra)
    empty = np.isnan(value)
    unreadable = np.isin(np.arange(len(table)), list(table.problems))
    flags = {
        "unreadable": unreadable,
        "too_few_bands": empty & ~unreadable,
        "filled": np.isnan(spectra).any(axis=1) & ~empty,
        "unfamiliar": unfamiliar,
    }
    return pd.DataFrame(
        {
            "row": np.arange(1, len(table) + 1),
            **{
                basis: value if basis == model.basis else np.nan
                for basis in ("moisture_pct", "moisture_grav_pct")
            },
            "low_pct": low,
            "high_pct": high,
            "rbfn_pct": model.rbfn_pct(nm, spectra),
            "stack_pct": np.nan if model.about.kind == "rbfn" else value,
            "unfamiliar": np.where(unfamiliar, "true", "false"),
            "flags": [" ".join(name for name in flags if flags[name][row]) for row in range(len(table))],
            "model": model.id,
        }
    ).round(5)
