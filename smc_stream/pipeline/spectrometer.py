"""What one instrument has learned in one field, and the blend of its online model with the stack."""

import math
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np

from smc_stream.models.intervals import COVERAGE, recalibrate
from smc_stream.models.online import OnlineRBFN
from smc_stream.models.served import SpectralModel
from smc_stream.packing import pack, unpack
from smc_stream.preprocess.spectra import CLUSTERS, Axis, axis_of
from smc_stream.records import Floats

_LEAST_SPREAD = 0.06  # of log reflectance; illumination alone moves it this much
_ESTABLISHED = 16  # labels, after which a model that started cold is kept
_STRANGE_PCT, _FAMILIAR = 12.0, 9.0
_BLEND_MEMORY = 20  # labels

# The columns of a sheet, which has a row for each spectrum.
ONLINE, ONLINE_REACH, NOVELTY, STACK, STACK_REACH, STACK_SHARE, LOG_FACTOR = range(7)


@dataclass
class Spectrometer:
    wavelengths_nm: bytes
    network: OnlineRBFN
    centres: Floats  # for gap filling
    counts: Floats
    gravimetric: bool | None = None  # the basis of its labels
    votes: int = 0  # for that basis
    doubting: bool = False  # the last label
    stacked: bool = False  # a trained model serves it too
    warmed_by: str = ""  # the model whose features the network reads; "" for its own
    last_label: list[Any] = field(default_factory=list)  # spectrum, label and hours, to carry the offset over
    previous: list[Any] = field(
        default_factory=list
    )  # time, spectrum, features and sheet row, awaiting a label
    squared_errors: list[float] = field(default_factory=lambda: [0.0, 0.0])  # online and stack
    log_factor: float = 0.0
    blended: int = 0

    @classmethod
    def cold(cls, wavelengths_nm: bytes) -> Self:
        axis = axis_of(wavelengths_nm)
        return cls(
            wavelengths_nm, _cold(axis), np.zeros((CLUSTERS, len(axis.working_nm))), np.zeros(CLUSTERS)
        )

    @property
    def axis(self) -> Axis:
        return axis_of(self.wavelengths_nm)

    def follow(self, model: SpectralModel | None, gravimetric: bool | None) -> None:
        """Start again from the trainer's features, group weights and centres, unless well started without."""
        if self.gravimetric not in (None, gravimetric):
            self.network, self.warmed_by, self.last_label, self.previous = _cold(self.axis), "", [], []
            self.squared_errors, self.blended = [0.0, 0.0], 0
        self.gravimetric, self.stacked = gravimetric, model is not None
        if self.warmed_by == (model.id if model else "") or (
            not self.warmed_by and self.network.seen >= _ESTABLISHED
        ):
            return
        self.warmed_by, self.previous = model.id if model else "", []
        self.network = OnlineRBFN.from_state(_warm(pack(model.rbfn))) if model else _cold(self.axis)
        if self.last_label:
            spectrum, label, hours = self.last_label
            row = np.frombuffer(spectrum, "<f4").astype(float)[None]
            own = self.axis.describe(row, self.centres, self.counts, np.zeros(1, bool))[0]
            self.network.learn((model.features(self.axis.nm, row) if model else own)[0], label, hours)

    def estimate(self, features: Floats, hours: Floats, sheet: Floats) -> None:
        """Fill in the sheet's online columns and the terms of the blend."""
        sheet[:, :STACK] = self.network.predict(features, hours).T
        if not self.stacked:
            return
        online, stack = self.squared_errors
        if online:
            sheet[:, STACK_SHARE] = online**2 / (online**2 + stack**2)
        elif self.network.seen >= _ESTABLISHED and not self.warmed_by:  # until a label has tried both
            sheet[:, STACK_SHARE] = 1 / (1 + (sheet[:, STACK_REACH] / sheet[:, ONLINE_REACH]) ** 4)
        else:  # with so few labels here, the stack has the better record
            sheet[:, STACK_SHARE] = 1.0
        sheet[:, LOG_FACTOR] = self.log_factor

    def believes(self, row: Floats, label: float) -> bool:
        """A label far from what a familiar spectrum shows needs a second one; 0 is a dead probe's."""
        estimate, reach, novelty = row[:STACK].tolist()
        strange = abs(label - estimate) > max(_STRANGE_PCT, 4 * reach) and novelty < _FAMILIAR
        doubted, self.doubting = self.doubting, strange and self.network.seen >= 5
        return not self.doubting or (doubted and label > 0)

    def learn(self, spectrum: bytes, features: Floats, row: Floats, label: float, hours: float) -> None:
        """`row` is what the sheet said of this spectrum."""
        first = not self.network.seen  # its error before any label says nothing of those after
        self.network.learn(features, label, hours, row)
        self.last_label = [spectrum, label, hours]
        if first or math.isnan(row[STACK]) or math.isnan(row[ONLINE]):
            return
        value, reach = (float(column[0]) for column in blend(row[None]))
        self.log_factor = recalibrate(
            self.log_factor, abs(label - value) > reach, float(self.blended), 1 - COVERAGE, 0.2, 1.0
        )
        self.blended += 1
        share = 1 / min(self.blended, _BLEND_MEMORY)
        self.squared_errors = [
            error + share * ((label - float(row[column])) ** 2 + 1e-6 - error)
            for error, column in zip(self.squared_errors, (ONLINE, STACK), strict=True)
        ]

    def state(self) -> dict[str, Any]:
        copies = {
            "network": self.network.state(),
            "centres": self.centres.copy(),
            "counts": self.counts.copy(),
        }
        return vars(self) | copies

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        known = {member.name: state[member.name] for member in fields(cls) if member.name in state}
        known["network"] = OnlineRBFN.from_state(state["network"])
        return cls(**known)


def stack_share(sheet: Floats) -> Floats:
    return np.where(
        np.isnan(sheet[:, STACK]), 0, np.where(np.isnan(sheet[:, ONLINE]), 1, sheet[:, STACK_SHARE])
    )


def blend(sheet: Floats) -> tuple[Floats, Floats]:
    """The published values, and the half-widths of their intervals."""
    share = stack_share(sheet)[:, None]
    online, stack = sheet[:, ONLINE : ONLINE_REACH + 1], sheet[:, STACK : STACK_REACH + 1]
    value, reach = np.where(
        share == 0, online, np.where(share == 1, stack, online + share * (stack - online))
    ).T
    return value, reach * np.where(share[:, 0] > 0, np.exp(sheet[:, LOG_FACTOR]), 1)


def _cold(axis: Axis) -> OnlineRBFN:
    return OnlineRBFN(axis.groups, least_spread=_LEAST_SPREAD)


@lru_cache(maxsize=16)
def _warm(trained: bytes) -> dict[str, Any]:
    return OnlineRBFN.from_state(unpack(trained)).condensed().state()
