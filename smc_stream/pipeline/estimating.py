"""Estimates each spectrum's moisture, and only then learns its label."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from smc_stream.config import DeviceSetup
from smc_stream.kernels import Rows
from smc_stream.models.served import SpectralModel
from smc_stream.pipeline import spectrometer as s
from smc_stream.pipeline.lessons import Example, Lessons
from smc_stream.pipeline.slots import ONLINE_MODEL, model_for
from smc_stream.pipeline.spectrometer import Spectrometer
from smc_stream.pipeline.state import State
from smc_stream.preprocess.identity import LATE, LIVE
from smc_stream.preprocess.spectra import Axis, axis_of
from smc_stream.records import Batch, Bools, Floats, Ints, Kind

FLAGS = (
    "uncalibrated",
    "other_wavelengths",
    "too_few_bands",
    "vegetated",
    "filled_bands",
    "other_basis",
    "late",
    "doubted_label",
)
(
    UNCALIBRATED,
    OTHER_WAVELENGTHS,
    TOO_FEW_BANDS,
    VEGETATED,
    FILLED_BANDS,
    OTHER_BASIS,
    IS_LATE,
    DOUBTED_LABEL,
) = (1 << bit for bit in range(len(FLAGS)))

_INDOORS = DeviceSetup()
_MAX_VOTES = 20  # so many labels of the other basis in a row make an instrument start again on it
_MAX_AXES = 3  # remembered for one device
_TOO_EMPTY, _TOO_EMPTY_TO_LEARN = 0.75, 0.4  # shares of failed bands
_UNFAMILIAR = 25.0  # five standard deviations from the labelled spectra


@dataclass
class Estimates:
    """A row for each spectrum of a batch."""

    records: Ints
    sheet: Floats
    flags: Ints
    gravimetric: Bools
    stack_unfamiliar: Bools
    models: Any
    examples: list[Example] = field(default_factory=list)

    def finish(self) -> dict[str, Any]:
        """The published columns."""
        value, reach = s.blend(self.sheet)
        most = np.where(self.gravimetric, np.inf, 100)
        value = np.where(self.flags & TOO_FEW_BANDS, np.nan, value.clip(0, most))
        self.flags |= np.where(np.isnan(value) & ~(self.flags & TOO_FEW_BANDS > 0), UNCALIBRATED, 0)
        self.flags &= np.where(self.flags & UNCALIBRATED, -1, ~OTHER_WAVELENGTHS)
        led_by_stack = s.stack_share(self.sheet) > 0.5
        return {
            "value": value,
            "low_pct": np.maximum(value - reach, 0),
            "high_pct": np.minimum(value + reach, most),
            "rbfn_pct": np.where(np.isnan(value), np.nan, self.sheet[:, s.ONLINE].clip(0, most)),
            "stack_pct": np.where(np.isnan(value), np.nan, self.sheet[:, s.STACK]),
            "unfamiliar": np.where(
                led_by_stack, self.stack_unfamiliar, self.sheet[:, s.NOVELTY] > _UNFAMILIAR
            ),
            "model": np.where(np.isnan(value), "", self.models),
        }


class _Run(NamedTuple):
    """Spectra of one instrument that one model serves."""

    spectrometer: Spectrometer
    rows: Ints  # among the spectra of its axis
    gravimetric: bool | None
    model: SpectralModel | None


def estimate(
    state: State, batch: Batch, records: Rows, models: Mapping[str, SpectralModel]
) -> tuple[Estimates, dict[str, Any]]:
    """`models` are the active ones, by slot. Also gives the records the levels that alerts may follow."""
    chosen = np.flatnonzero((records["kind"] == Kind.SPECTRUM) & (records["verdict"] <= LATE))
    size, spectra = len(chosen), records[chosen]
    out = Estimates(
        chosen,
        np.full((size, s.LOG_FACTOR + 1), np.nan),
        np.where(spectra["verdict"] == LATE, IS_LATE, 0),
        np.zeros(size, bool),
        np.zeros(size, bool),
        np.full(size, ONLINE_MODEL, object),
    )
    for axis, owners in _by_axis(state, batch, spectra, out).items():
        _estimate_axis(state, axis_of(axis), owners, batch, spectra, models, out)

    columns = out.finish()
    trusted = ~columns["unfamiliar"] & (out.flags & VEGETATED == 0)
    for name in ("level", "clean"):
        records[name][chosen] = np.where(trusted, columns["value"], np.nan)
    records["noise"][chosen] = (columns["high_pct"] - columns["low_pct"]) / 8
    records["level_gravimetric"][chosen] = out.gravimetric
    records["unusable"][chosen] = out.flags & TOO_FEW_BANDS
    return out, columns


_Owners = list[tuple[Spectrometer, list[int]]]


def _by_axis(state: State, batch: Batch, spectra: Rows, out: Estimates) -> dict[bytes, _Owners]:
    """Give each spectrum to its device's spectrometer for that axis, or one it covers, or a new one."""
    owners: dict[int, tuple[Spectrometer, list[int]]] = {}
    axes = batch.wavelengths_nm[out.records].tolist()
    for i, (row, axis) in enumerate(zip(spectra["series"].tolist(), axes, strict=True)):
        known = state.spectrometers_of(row)
        if len(known) == 1 and known[0].wavelengths_nm == axis:
            owner = known[0]
        else:
            fitting = [one for one in known if axis_of(axis).covers(one.axis)]
            fitting.sort(key=lambda one: one.wavelengths_nm != axis)
            owner = fitting[0] if fitting else Spectrometer.cold(axis)
            if not fitting:
                known[:] = [*known, owner][-_MAX_AXES:]
            out.flags[i] |= OTHER_WAVELENGTHS if len(known) > 1 else 0
        owners.setdefault(id(owner), (owner, []))[1].append(i)
    by_axis = defaultdict(list)
    for owner, rows in owners.values():
        by_axis[owner.wavelengths_nm].append((owner, rows))
    return by_axis


def _reflectance(axis: Axis, wavelengths_nm: bytes, batch: Batch, records: Ints) -> Floats:
    """The records' spectra on the axis."""
    contents = batch.reflectance[records].tolist()
    for i, own in enumerate(batch.wavelengths_nm[records]):
        if own != wavelengths_nm:
            resampled = np.interp(axis.nm, axis_of(own).nm, np.frombuffer(contents[i], "<f4"))
            contents[i] = resampled.astype("<f4").tobytes()
    return np.frombuffer(b"".join(contents), "<f4").reshape(len(records), len(axis.nm)).astype(float)


def _runs(owners: _Owners, spectra: Rows, models: Mapping[str, SpectralModel]) -> Iterator[_Run]:
    earlier = ~np.isnan(spectra["previous_label"])
    labelled = (earlier | ~np.isnan(spectra["moisture"])) & (spectra["verdict"] == LIVE)
    gravimetric = np.where(earlier, spectra["previous_gravimetric"], spectra["gravimetric"]).tolist()
    start = 0
    for owner, members in owners:
        rows, start = np.arange(start, start + len(members)), start + len(members)
        cuts, bases = [0], [owner.gravimetric]
        for i in np.flatnonzero(labelled[rows]).tolist():
            # The first label settles the basis, and so the model. A long run of the other kind changes it.
            owner.votes = (
                min(owner.votes + 1, _MAX_VOTES) if gravimetric[rows[i]] == bases[-1] else owner.votes - 1
            )
            if owner.votes < 0:
                cuts, bases, owner.votes = [*cuts, i], [*bases, gravimetric[rows[i]]], 1
        for first, stop, basis in zip(cuts, [*cuts[1:], len(rows)], bases, strict=True):
            if stop > first:
                yield _Run(owner, rows[first:stop], basis, model_for(models, owner.wavelengths_nm, basis))


def _estimate_axis(
    state: State,
    axis: Axis,
    owners: _Owners,
    batch: Batch,
    spectra: Rows,
    models: Mapping[str, SpectralModel],
    out: Estimates,
) -> None:
    order = np.array([i for _, members in owners for i in members])
    spectra, sheet, flags = spectra[order], out.sheet[order], out.flags[order]
    reflectance = _reflectance(axis, owners[0][0].wavelengths_nm, batch, out.records[order])
    keys = [
        state.keys[row] for row in spectra["series"][np.cumsum([len(members) for _, members in owners]) - 1]
    ]
    outdoor = [state.members[key.field].setup.devices.get(key.device, _INDOORS).outdoor for key in keys]
    failed = axis.screen(reflectance, np.repeat(outdoor, [len(members) for _, members in owners]))
    flags |= np.where(failed > _TOO_EMPTY, TOO_FEW_BANDS, np.where(failed > 0, FILLED_BANDS, 0))
    teaches = (spectra["verdict"] == LIVE) & (failed <= _TOO_EMPTY_TO_LEARN)

    runs = list(_runs(owners, spectra, models))
    warm: dict[str, Floats] = {}
    for stack in {run.model.id: run.model for run in runs if run.model}.values():
        rows = np.concatenate([run.rows for run in runs if run.model and run.model.id == stack.id])
        value, low, high, out.stack_unfamiliar[order[rows]] = stack.estimate(axis.nm, reflectance[rows])
        sheet[rows, s.STACK], sheet[rows, s.STACK_REACH] = value, np.maximum(high - value, value - low)
        out.models[order[rows]] = stack.id

    lessons = Lessons(spectra, out.records[order], reflectance, sheet)
    for owner, rows, gravimetric, model in runs:
        part = slice(rows[0], rows[-1] + 1)
        owner.follow(model, gravimetric)
        features, vegetated = axis.describe(reflectance[part], owner.centres, owner.counts, teaches[part])
        if model and owner.warmed_by:
            if model.id not in warm:
                warm[model.id] = np.ascontiguousarray(model.features(axis.nm, reflectance), float)
            features = warm[model.id][part]
        flags[part] |= VEGETATED * vegetated
        out.gravimetric[order[part]] = owner.gravimetric or bool(model and model.basis == "moisture_grav_pct")
        lessons.give(owner, part, features, teaches[part] & ~vegetated)
    flags[lessons.other_basis] |= OTHER_BASIS
    flags[lessons.doubted] |= DOUBTED_LABEL
    out.examples += lessons.examples
    out.sheet[order], out.flags[order] = sheet, flags
