"""A file's spectra as one matrix, for training, prediction and evaluation."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from smc_stream.config import Farm
from smc_stream.errors import InputError
from smc_stream.formats import documents
from smc_stream.formats.checks import PERCENT_REFLECTANCE, is_percent
from smc_stream.formats.files import check_zone, warn_of_ignored
from smc_stream.formats.numbers import SENTINELS
from smc_stream.formats.problems import Unusable
from smc_stream.formats.reader import name
from smc_stream.formats.sources import MessageFile, Source, naming, open_source
from smc_stream.formats.tables import Table
from smc_stream.records import Floats, Ints, Objects

log = logging.getLogger(__name__)

_NO_SPECTRA = "it holds no spectra; in a table, each band is a column with its wavelength in nm as the header"


@dataclass(frozen=True)
class SpectraTable:
    """A row for each row of the file, in its order. A column is None if the file has none."""

    wavelengths_nm: Floats
    reflectance: Floats  # rows by bands; NaN is a missing band
    labels: Floats  # percent; NaN where absent or impossible
    basis: Literal["volumetric", "gravimetric"] | None
    group: Objects | None = None  # "" where a cell is empty, as for device and field
    time: Ints | None = None  # None unless every row has one; without a zone, taken as UTC
    device: Objects | None = None
    field: Objects | None = None

    def __len__(self) -> int:
        return len(self.reflectance)


class _Part(NamedTuple):
    wavelengths_nm: bytes
    reflectance: Floats
    lines: Any
    columns: dict[str, Any]


def read_spectra(path: Path | str, farm: Farm | None = None, time_zone: str | None = None) -> SpectraTable:
    """Read any type of file that can hold spectra. A row that cannot be read raises InputError."""
    check_zone(time_zone)
    with naming(path := Path(path)):
        sources = open_source(path, farm or Farm(), time_zone)
        parts = [part for source in sources for part in _parts(source) if len(part.lines)]
        axes = {part.wavelengths_nm for part in parts} - {b""}
        if len(axes) != 1:
            raise InputError("its spectra do not all have the same wavelengths" if axes else _NO_SPECTRA)
        for part in parts:
            for row in np.flatnonzero((part.reflectance > 1.5).any(axis=1)).tolist():
                if is_percent(part.reflectance[row]):
                    raise InputError(f"line {part.lines[row]}: {PERCENT_REFLECTANCE}")
    for source in sources:
        warn_of_ignored(source, path)
    axis = np.frombuffer(axes.pop(), "<f8").copy()
    gap = np.full((1, len(axis)), np.nan)
    reflectance = np.concatenate([part.reflectance if part.wavelengths_nm else gap for part in parts])
    reflectance[np.isinf(reflectance)] = np.nan

    def column(key: str, default: Any, dtype: Any = object) -> Any:
        cells = [part.columns.get(key, [default] * len(part.lines)) for part in parts]
        return np.concatenate([np.asarray(each, dtype) for each in cells])

    volumetric = _possible(column("moisture_pct", np.nan, float), 100)
    gravimetric = _possible(
        column("moisture_grav_pct", np.nan, float), 2000
    )  # peat holds many times its weight
    by_volume, by_weight = np.isfinite(volumetric).sum(), np.isfinite(gravimetric).sum()
    time = column("time", 0, np.int64)
    if time.any() and not time.all():
        log.warning("%s: not using its times, as %d rows have none that can be read", path, (time == 0).sum())
    names = {key: cells if (cells := column(key, "")).any() else None for key in ("group", "device", "field")}
    return SpectraTable(
        axis,
        reflectance,
        labels=gravimetric if by_weight > by_volume else volumetric,
        basis="gravimetric" if by_weight > by_volume else "volumetric" if by_volume else None,
        time=time if time.all() else None,
        **names,
    )


def _possible(labels: Floats, most_pct: float) -> Floats:
    return np.where((labels >= 0) & (labels <= most_pct) & ~np.isin(labels, SENTINELS), labels, np.nan)


def _parts(source: Source) -> Iterator[_Part]:
    return _table_parts(source) if isinstance(source, Table) else _message_parts(source)


def _table_parts(table: Table) -> Iterator[_Part]:
    for rows in table.rows(UTC) if table.layout.bands else ():
        for line, problem in rows.chunk.broken.items():
            raise InputError(f"line {line}: {problem}")
        # Of several depths, the shallowest is the label.
        deepest_first = sorted(rows.numbers, key=lambda column: -(column.depth_cm or 0))
        columns: dict[str, Any] = {column.convert.name: rows.numbers[column] for column in deepest_first}
        columns |= rows.names | {key: times.micros for key, times in rows.times.items()}
        kept = ~rows.blank
        columns = {key: cells[kept] for key, cells in columns.items()}
        yield _Part(table.layout.wavelengths_nm, rows.reflectance[kept], rows.chunk.lines[kept], columns)


def _message_parts(file: MessageFile) -> Iterator[_Part]:
    file.reader.default_zone = UTC
    for message in (message for messages in file.messages("") for message in messages):
        try:
            document = documents.parse(message.payload)
            for item in document if isinstance(document, list) else [document]:
                yield _record_part(file, item, message.offset)
        except Unusable as problem:
            raise InputError(f"line {message.offset}: {problem}") from None


def _record_part(file: MessageFile, document: Any, line: int) -> _Part:
    if not isinstance(document, dict):
        raise Unusable("not_a_record", "a record is an object with named values")
    found, _ = file.reader.find(document)
    others = found.others
    columns: dict[str, Any] = {
        key: [name(key, others[key])] for key in ("device", "field", "group") if key in others
    }
    columns |= {key: [value] for key, value in found.numbers.get(None, {}).items()}
    device = columns.get("device", [file.reader.device])[0]
    if "time" in others:
        columns["time"] = [file.reader.time(others["time"], device, found)]
    for record in file.reader.records(found, device, 0):
        if isinstance(record.reflectance, bytes) and record.reflectance:
            with np.errstate(invalid="ignore"):
                bands = np.frombuffer(record.reflectance, "<f4").astype(float)
            return _Part(bytes(record.wavelengths_nm), bands[None], [line], columns)
    return _Part(b"", np.empty((1, 0)), [line], columns)
