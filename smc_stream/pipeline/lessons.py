"""Takes a spectrometer through its spectra: it estimates in one go up to each label, then learns that."""

import math
from typing import Any, NamedTuple

import numpy as np

from smc_stream.kernels import Rows
from smc_stream.pipeline.slots import spectral_slot
from smc_stream.pipeline.spectrometer import Spectrometer
from smc_stream.preprocess.identity import LIVE
from smc_stream.records import Bools, Floats, Ints
from smc_stream.times import HOUR


class Example(NamedTuple):
    record: int
    time: int
    slot: str
    wavelengths_nm: bytes
    spectrum: bytes
    label: float


class Lessons:
    """The spectra of one axis, each spectrometer's together and in order. `sheet` is filled in."""

    def __init__(self, spectra: Rows, records: Ints, reflectance: Floats, sheet: Floats) -> None:
        self.examples: list[Example] = []
        self.other_basis: list[int] = []  # the spectra whose label was not learned for that reason
        self.doubted: list[int] = []
        self._records, self._reflectance, self._sheet = records.tolist(), reflectance, sheet
        self._hours, self._live = spectra["time"] / HOUR, (spectra["verdict"] == LIVE).tolist()
        self._times, self._gaps = spectra["time"].tolist(), spectra["gap"].tolist()
        self._labels = list(zip(spectra["moisture"].tolist(), spectra["gravimetric"].tolist(), strict=True))
        earlier = spectra["previous_label"].tolist(), spectra["previous_gravimetric"].tolist()
        self._previous_labels = list(zip(*earlier, strict=True))
        self._labelled = (~np.isnan(spectra["moisture"]) | ~np.isnan(spectra["previous_label"])).tolist()

    def give(self, owner: Spectrometer, part: slice, features: Floats, teaches: Bools) -> None:
        """`features` and `teaches` have a row for each spectrum of `part`."""
        first, done, last_live = part.start, part.start, -1

        def estimate_until(stop: int) -> None:
            nonlocal done
            if stop > done:
                rows = slice(done, stop)
                owner.estimate(features[done - first : stop - first], self._hours[rows], self._sheet[rows])
            done = stop

        def lesson(i: int) -> list[Any]:
            if not teaches[i - first]:
                return []
            spectrum = self._reflectance[i].astype("<f4").tobytes()
            return [self._times[i], spectrum, features[i - first].copy(), self._sheet[i].copy()]

        for i in range(first, part.stop):
            if self._labelled[i] and self._live[i]:
                if not math.isnan(self._previous_labels[i][0]):
                    estimate_until(i)
                    previous = lesson(last_live) if last_live >= 0 else owner.previous
                    if previous and previous[0] == self._times[i] - self._gaps[i]:
                        self._learn(owner, i, previous, *self._previous_labels[i])
                if not math.isnan(self._labels[i][0]) and teaches[i - first]:
                    estimate_until(i + 1)
                    self._learn(owner, i, lesson(i), *self._labels[i])
            last_live = i if self._live[i] else last_live
        estimate_until(part.stop)
        if last_live >= 0:
            owner.previous = lesson(last_live)

    def _learn(self, owner: Spectrometer, i: int, lesson: list[Any], label: float, gravimetric: bool) -> None:
        if gravimetric != owner.gravimetric:
            self.other_basis.append(i)
            return
        time, spectrum, features, row = lesson
        if not owner.believes(row, label):
            self.doubted.append(i)
            return
        owner.learn(spectrum, features, row, label, time / HOUR)
        slot = spectral_slot("moisture_grav_pct" if gravimetric else "moisture_pct", owner.wavelengths_nm)
        self.examples.append(Example(self._records[i], time, slot, owner.wavelengths_nm, spectrum, label))
