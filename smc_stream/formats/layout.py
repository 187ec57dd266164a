"""Finds a table's header, and works out what each column holds."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smc_stream.config import Farm, Profile
from smc_stream.config.units import UNITS, linear
from smc_stream.errors import InputError
from smc_stream.formats.cells import decimal_mark, split_line
from smc_stream.formats.checks import rising
from smc_stream.formats.names import Meaning, band, meaning, mistyped, undeclared
from smc_stream.formats.numbers import Conversion
from smc_stream.formats.payloads import conversions, describe
from smc_stream.formats.problems import listing, quote
from smc_stream.formats.streams import plain_name
from smc_stream.records import MAX_BANDS, SOIL_VALUES, VALUES

HEAD_LINES = 200  # the header is among them
MAX_COLUMNS = 2 * MAX_BANDS
_NUMERIC = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")


class NoHeader(InputError):
    """A file or sheet that is no table of measurements."""


class Column(NamedTuple):
    place: int
    convert: Conversion
    depth_cm: float | None = None
    sensor: str = ""  # one of several on a logger, which becomes a device of its own
    assumed_percent: bool = False


@dataclass
class Layout:
    format: str
    delimiter: str
    headers: list[str]
    skip: int  # lines before the first row
    device: str  # of rows that name none
    texts: dict[str, int] = field(default_factory=dict)  # where time, device and the like are
    zones: dict[str, str] = field(default_factory=dict)  # of time columns whose header states one
    columns: list[Column] = field(default_factory=list)
    bands: list[int] = field(default_factory=list)  # in order of wavelength
    wavelengths_nm: bytes = b""
    reflectance_scale: float = 1.0
    mark: str | None = None  # of decimals
    used: dict[int, str] = field(default_factory=dict)  # how each column is read
    notes: dict[int, str] = field(default_factory=dict)  # why a column is not
    unitless: dict[int, str] = field(default_factory=dict)  # columns that lack only a unit, and their names


def file_device(path: Path, farm: Farm, stated: str = "") -> str:
    """The device of a file's rows: one that claims the file, the one in its header, or the file's name."""
    for name, device in farm.devices.items():
        if _matches(path, device.files):
            return name
    return stated if stated in farm.periods or stated in farm.users else plain_name(path).stem


def _matches(path: Path, pattern: str | None) -> bool:
    names = (path.name, plain_name(path).name)
    return pattern is not None and any(fnmatch(name.lower(), pattern.lower()) for name in names)


def file_profile(path: Path, farm: Farm, device: str) -> Profile | None:
    if (periods := farm.periods.get(device)) and (name := periods[-1].placement.profile):
        return farm.all_profiles[name]
    return next((profile for profile in farm.profiles.values() if _matches(path, profile.files)), None)


def logger_name(lines: list[str]) -> tuple[str, str]:
    """The format and the logger's name, if a table starts as a Campbell or METER one does."""
    for line in lines[:20]:
        cells = [cell.strip('" ') for cell in re.split("[,;\t]", line[:300])]
        if len(cells) > 1 and cells[0].upper() == "TOA5":
            return "Campbell TOA5", cells[1]
        if len(cells) > 1 and re.fullmatch(r"(?i)port ?\d+", cells[1]):
            return "METER ZENTRA", cells[0]
    return "table", ""


def find_layout(lines: list[str], path: Path, farm: Farm) -> Layout:
    """Understand a table from its first lines."""
    format_, stated = logger_name(lines)
    device = file_device(path, farm, stated)
    profile = file_profile(path, farm, device)
    at, delimiter, headers = _find_header(lines, profile)
    rows = [split_line(line, delimiter) for line in lines[at + 1 :]]
    while headers and not headers[-1] and not any(any(row[len(headers) - 1 :]) for row in rows):
        if all(len(row) >= len(headers) for row in rows if row):
            break
        headers.pop()

    # Rows without a digit at the start of any cell go on with the header. The first may hold units.
    units, extra = [""] * len(headers), 0
    for row in rows[:4]:
        if any(re.match(r"[-+.]?\d", cell) for cell in row):
            break
        stated_units = [meaning(h, unit) for h, unit in zip(headers, row, strict=False) if unit]
        if not any(units) and (format_ != "table" or any(m.name in UNITS for m in stated_units)):
            units = [cell.strip("[]()") for cell in row] + units
        elif any(row) and not any(units):
            break
        extra += 1
    layout = Layout(format_, delimiter, headers, at + 1 + extra, device)
    meanings = [meaning(header, unit) for header, unit in zip(headers, units, strict=False)]
    if format_ == "METER ZENTRA":
        ports = next(
            (r for line in lines[:at] if "port" in line.lower() and (r := split_line(line, delimiter))), []
        )
        for index, port in enumerate(ports[: len(headers)]):
            meanings[index] = meanings[index]._replace(sensor=port.lower().replace(" ", ""))

    if profile:
        _apply_profile(layout, profile)
    # A record's own names come before other spellings, and a time in UTC before a local one.
    order = sorted(
        range(len(headers)), key=lambda i: (meanings[i].unit != "UTC", headers[i] != meanings[i].name)
    )
    for index in order:
        if index not in layout.used and index not in layout.notes:
            _apply_meaning(layout, index, meanings[index], profile)
    layout.columns.sort(key=lambda column: column.place)
    _find_bands(layout, farm, units)
    _settle_texts(layout, rows[extra:], farm)
    if profile is None:
        _refuse_mistyped(layout)
    places = [column.place for column in layout.columns] + layout.bands
    cells = (row[place] for row in rows[extra:] for place in places if place < len(row))
    layout.mark = decimal_mark(cells, delimiter)
    return layout


def _find_header(lines: list[str], profile: Profile | None) -> tuple[int, str, list[str]]:
    """The first line that names a measurement and something else, or failing that, the most of anything."""
    paths = (
        {path.lower() for path in (profile.time, *(v.path for v in profile.values)) if path}
        if profile
        else ()
    )
    best: tuple[tuple[bool, int], int, str, list[str]] = ((False, 0), 0, ",", [])
    for at, line in enumerate(lines):
        delimiters = [delimiter for delimiter in "\t;,|" if delimiter in line] or " "
        for delimiter in delimiters:
            if line.count(delimiter) > MAX_COLUMNS:
                raise InputError(f"line {at + 1} has more than {MAX_COLUMNS:,} columns")
            cells = split_line(line.lstrip("# "), delimiter)
            words = [cell for cell in cells if cell and not _NUMERIC.fullmatch(cell)][:300]
            names = ["rain_mm" if cell.lower() in paths else meaning(cell).name for cell in words]
            wavelengths = [found[0] for found in map(band, cells[-40:]) if found]
            spectral = (
                len(wavelengths) > 1
                and min(wavelengths) >= 100
                and 2 * len(wavelengths) > len(cells[-40:]) - len(words)
            )
            spectral = spectral and sorted(wavelengths) in (wavelengths, wavelengths[::-1])
            named = sum(map(bool, names))
            if delimiter == " " and 2 * named <= len(words):  # a sentence
                continue
            measures = spectral or any(name in VALUES for name in names)
            timed = named > 1 or spectral
            score = (
                measures
                and timed
                and ("time" in names or "date" in names or named > 2 or len(wavelengths) > 9),
                named + spectral,
            )
            if score > best[0] and len(cells) > 1:
                best = score, at, delimiter, cells
        if best[0][0]:
            break
    if not best[0][1]:
        first = next((line for line in lines if line.strip()), None)
        raise NoHeader(
            "it is empty"
            if first is None
            else f"no header such as time,device,moisture_pct was found; it starts with {quote(first)}. "
            "Other names for columns need a profile in farm.toml"
        )
    return best[1:]


def _apply_profile(layout: Layout, profile: Profile) -> None:
    places = {header.lower(): index for index, header in reversed(list(enumerate(layout.headers)))}
    for header in profile.ignore:
        if header.lower() in places:
            layout.notes[places[header.lower()]] = "the profile ignores it"
    for name, path in (("time", profile.time), ("device", profile.device)):
        if path and (index := places.get(path.lower())) is not None:
            layout.texts[name], layout.used[index] = index, name
            if name == "time" and "utc" in path.lower():
                layout.zones[name] = meaning(path).unit or "UTC"
    for value, convert in conversions(profile):
        index = places.get(value.path.lower())
        if index is not None and value.name != "reflectance":
            _add(layout, Column(index, convert, value.depth_cm))


def _apply_meaning(layout: Layout, index: int, meant: Meaning, profile: Profile | None) -> None:
    name, unit, depth_cm, sensor, note = meant
    if name in ("", "reflectance", "wavelengths_nm"):
        if note:
            layout.notes[index] = note
    elif name not in UNITS:
        if name not in layout.texts:
            layout.texts[name], layout.used[index] = index, name
            if unit:
                layout.zones[name] = unit
    elif unit is None and name != "moisture_pct":
        layout.notes[index], layout.unitless[index] = undeclared(layout.headers[index], name), name
    else:
        convert = Conversion(name, unit, None, profile.sentinels if profile else ())
        sensor = sensor if name in SOIL_VALUES[:-1] else ""
        _add(layout, Column(index, convert, depth_cm, sensor, assumed_percent=unit is None))


def _add(layout: Layout, column: Column) -> None:
    name = column.convert.name
    for other in layout.columns:
        if (other.convert.name, other.depth_cm, other.sensor) == (name, column.depth_cm, column.sensor):
            first, second = layout.headers[other.place], layout.headers[column.place]
            if first.lower() == second.lower() or (name.startswith("moisture") and first != name):
                raise InputError(
                    f"the columns {quote(first)} and {quote(second)} both hold {name}; put each one's depth "
                    f"in its header, as in {name}_10cm, or in a profile in farm.toml"
                )
            layout.notes[column.place] = f"{quote(first)} already gives {name}"
            return
    if len(layout.columns) >= 1000:
        raise InputError("it has more than 1,000 columns of values")
    layout.columns.append(column)
    unit = column.convert.unit if column.convert.changes_numbers else None
    device = f", of the device {layout.device}-{column.sensor}" if column.sensor else ""
    layout.used[column.place] = describe(name, unit, column.depth_cm) + device


def _find_bands(layout: Layout, farm: Farm, units: list[str]) -> None:
    free = [i for i in range(len(layout.headers)) if i not in layout.used and i not in layout.notes]
    found = {index: read for index in free if (read := band(layout.headers[index]))}
    numbered = [index for index in found if layout.headers[index][0].isalpha() and found[index][0] < 100]
    listed = farm.devices.get(layout.device)
    declared = listed.axis() if listed else ()
    if len(declared) == len(numbered) > 0:  # band1, band2 ... of a device whose axis is known
        found = {index: (nm, False) for index, nm in zip(numbered, declared, strict=True)}
    else:
        found = {index: read for index, read in found.items() if index not in numbered}
    if len(found) < 2 and layout.columns:
        return
    if found:
        try:
            layout.wavelengths_nm, order = rising(np.array([nm for nm, _ in found.values()], "<f8").tobytes())
        except InputError as error:
            raise InputError(f"headers that are numbers are wavelengths, but {error}") from None
        layout.bands = list(found) if order is None else np.array(list(found))[order].tolist()
        percent = all(stated or units[index] == "%" for index, (_, stated) in found.items())
        unit = "%" if percent else listed.reflectance_unit if listed else "fraction"
        layout.reflectance_scale = linear("reflectance", unit)[1]
        layout.used.update(dict.fromkeys(found, "reflectance"))


def _settle_texts(layout: Layout, rows: list[list[str]], farm: Farm) -> None:
    texts = layout.texts
    if (station := texts.pop("station", None)) is not None:
        if "device" in texts or layout.format != "table" or layout.device in farm.periods:
            del layout.used[station]
        else:
            texts["device"], layout.used[station] = station, "device"
    if "date" in texts and "time" not in texts:
        texts["time"], layout.used[texts["date"]] = texts["date"], "time"
        layout.zones["time"] = layout.zones.get("date", "")
        del texts["date"]
    elif "date" in texts:
        times = [row[texts["time"]] for row in rows if len(row) > texts["time"]]
        if sum(
            bool(re.match(r"\d\d?([:.h]\d\d([:.]\d\d)?(?![./]?\d\d\d\d )| ?[aApP])", t)) for t in times
        ) * 2 < len(list(filter(None, times))):
            del layout.used[texts.pop("date")]  # the time has its own


def _refuse_mistyped(layout: Layout) -> None:
    names = {column.convert.name for column in layout.columns} | set(layout.texts)
    for index, header in enumerate(layout.headers[:1000]):
        if (
            index not in layout.used
            and (name := mistyped(header))
            and name not in names
            and index not in layout.notes
        ) and name not in ("reflectance", "wavelengths_nm"):
            raise InputError(f"the column {quote(header)} is not a name of a record; did you mean {name}?")
    if layout.unitless and "depth_cm" not in names:
        for index, name in layout.unitless.items():
            if name == "depth_cm":  # without it, readings of several depths would be taken for one series
                raise InputError(f"the column {layout.notes[index]}")


def require_values(layout: Layout) -> None:
    if not layout.bands and not any(column.convert.name in VALUES for column in layout.columns):
        others = [header for index, header in enumerate(layout.headers) if index not in layout.used]
        raise NoHeader(
            "; ".join(list(layout.notes.values())[:3])
            or f"no column is a measurement (there are {listing(others or layout.headers)}); use names such "
            "as moisture_pct, or describe the columns in a profile in farm.toml"
        )
