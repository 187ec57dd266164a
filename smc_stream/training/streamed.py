"""Scores the online model as it is used: through the pipeline, in time order, with few labels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from river import neighbors, preprocessing

from smc_stream.config import Farm
from smc_stream.errors import InputError
from smc_stream.formats import SpectraTable, route
from smc_stream.pipeline.step import Pipeline
from smc_stream.records import Batch, Floats, Kind
from smc_stream.times import DAY, MINUTE
from smc_stream.training.evaluation import basis_of, examples_of, predictions_of

WARM_UP_ROWS = 60
BATCH_ROWS = 256
_START, _SPACING = 18_262 * DAY, 10 * MINUTE  # for a file without times: from 2020


def evaluate_stream(
    table: SpectraTable,
    label_every: int = 10,
    phase: int = 0,
    *,
    farm: Farm | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> pd.DataFrame:
    """Predictions from a cold start, in the form that `evaluate` gives them.

    In time order, row i (from 0) keeps its label if i mod `label_every` is `phase`. Every model answers
    before it sees a row's label. Rows from the 60th on are scored, once their field has had a label.
    """
    if not 0 <= phase < label_every:
        raise InputError(
            f"the phase must be from 0 to {label_every - 1}, with a label every {label_every} rows"
        )
    data, basis, count = examples_of(table), basis_of(table), np.arange(len(table))
    times = _START + _SPACING * count if table.time is None else table.time
    order = np.argsort(times, kind="stable")
    times = np.maximum.accumulate(times[order] - count) + count  # equal times would be taken for duplicates
    measured = table.labels[order]
    labels = np.where(count % label_every == phase, measured, np.nan)
    spectra = table.reflectance[order]
    batch = Batch.of(
        len(table),
        kind=Kind.SPECTRUM,
        time=times,
        device="spectrometer"
        if table.device is None
        else np.where(table.device, table.device, "spectrometer")[order],
        field="" if table.field is None else table.field[order],
        reflectance=np.array([row.tobytes() for row in spectra.astype("<f4")], object),
        wavelengths_nm=table.wavelengths_nm.astype("<f8").tobytes(),
        source="evaluate",
        offset=count,
        **{basis: labels},
    )
    farm = farm or Farm()
    batch = route(batch, farm)
    online = _estimates(batch, farm, progress).reindex(times)
    complete = data.bands.complete(data.bands.align(table.wavelengths_nm, spectra))[0]
    last = pd.Series(labels).groupby(batch.field).transform(lambda known: known.ffill().shift()).to_numpy()
    value = online[basis].to_numpy(float)
    scored = (count >= min(WARM_UP_ROWS, len(table) // 2)) & np.isfinite(measured + last + value)
    if not scored.any():
        raise InputError(
            f"no row of {len(table)} can be scored with a label every {label_every}; label more often"
        )

    frame = partial(predictions_of, order, measured, np.nanmedian(labels))
    interval = {name: online[name].to_numpy() for name in ("low_pct", "high_pct", "unfamiliar")}
    frames = [
        frame("online AGRL-RBFN", "model", value, **interval),
        frame("last label", "baseline", last),
        frame("river kNN", "baseline", _river_knn(complete, labels, batch.field)),
    ]
    predictions: pd.DataFrame = pd.concat([each[scored] for each in frames], ignore_index=True)
    return predictions.assign(protocol=f"streamed, 1 in {label_every} labelled", split=phase)


def _estimates(batch: Batch, farm: Farm, progress: Callable[[int, int], object] | None) -> pd.DataFrame:
    """The pipeline's estimates, by time."""
    pipeline, parts = Pipeline(), []
    for start in range(0, len(batch), BATCH_ROWS):
        part = batch.take(slice(start, start + BATCH_ROWS))
        part.setups = {field: farm.setup(field) for field in set(part.field)}
        estimates = pipeline.step(part)["estimates"]
        parts.append(estimates.to_pandas().set_index(estimates["time"].cast("int64").to_numpy()))
        if progress:
            progress(start + len(part), len(batch))
    frame: pd.DataFrame = pd.concat(parts)
    return frame


def _river_knn(X: Floats, labels: Floats, fields: Any) -> Floats:
    def untaught() -> Any:
        search = neighbors.LazySearch(window_size=1000)
        return preprocessing.StandardScaler() | neighbors.KNNRegressor(engine=search)

    models, predicted = {field: untaught() for field in set(fields)}, np.empty(len(X))
    for k, (row, label, field) in enumerate(zip(X.tolist(), labels.tolist(), fields, strict=True)):
        x = dict(enumerate(row))
        predicted[k] = models[field].predict_one(x)
        if label == label:
            models[field].learn_one(x, label)
    return predicted
