"""Reads a file only to report how it is understood. `inspect` prints this, and `init` drafts from it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smc_stream.config import Farm
from smc_stream.errors import InputError
from smc_stream.formats import documents, senml
from smc_stream.formats.clock import LocalTimes
from smc_stream.formats.files import check_zone, usable_batches
from smc_stream.formats.layout import Layout, NoMeasurements
from smc_stream.formats.messages import read_document
from smc_stream.formats.names import NATIVE, meaning
from smc_stream.formats.problems import Unusable, quote
from smc_stream.formats.routing import route
from smc_stream.formats.scans import Scans
from smc_stream.formats.sources import MessageFile, Source, open_source
from smc_stream.formats.tables import Table
from smc_stream.records import Batch, Kind, Reject
from smc_stream.times import to_iso

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_MAX_PATHS = 200  # shown for one device


class Item(NamedTuple):
    """A column or a path."""

    path: str
    how: str  # "" if it is not read
    note: str = ""


@dataclass
class Sample:
    """A table, or what one device's messages hold."""

    format: str
    device: str
    items: dict[str, Item]
    is_table: bool = False
    logger: str = ""  # the name in a file's header
    eui: str | None = None
    label: str = ""
    profile: str | None = None


@dataclass
class DeviceSummary:
    kinds: Counter[Kind] = field(default_factory=Counter)
    named_fields: set[str] = field(default_factory=set)  # by its own records
    fields: set[str] = field(default_factory=set)  # once routed
    depths_cm: set[float] = field(default_factory=set)


@dataclass
class Survey:
    path: Path
    samples: list[Sample] = field(default_factory=list)
    devices: dict[str, DeviceSummary] = field(default_factory=dict)
    span: tuple[int, ...] = ()
    causes: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Reject] = field(default_factory=dict)  # of each cause
    needs_zone: bool = False
    untimed: bool = False  # spectra, good for train, predict and evaluate
    refusal: str = ""


def survey(path: Path, farm: Farm, time_zone: str | None) -> Survey:
    check_zone(time_zone)
    result = _survey(path, farm, time_zone)
    if result.needs_zone:
        result = _survey(path, farm, "UTC")
        result.needs_zone = True
    return result


def _survey(path: Path, farm: Farm, time_zone: str | None) -> Survey:
    result = Survey(path)
    try:
        for source in open_source(path, farm, time_zone):
            result.samples += _samples(source)
            if _is_untimed(source):
                result.untimed = True
            else:
                for batch in usable_batches(source, path.name):
                    _count(result, batch, farm)
    except InputError as error:
        if isinstance(error, NoMeasurements) and error.layout:
            result.samples.append(_table_sample(error.layout))
        result.refusal = str(error)
        result.needs_zone = isinstance(error, Unusable) and error.cause == "no_time_zone"
    return result


def _is_untimed(source: Source) -> bool:
    if isinstance(source, Table):
        return bool(source.layout.bands) and "time" not in source.layout.texts
    return isinstance(source, Scans) and not source.time_text


def _count(result: Survey, batch: Batch, farm: Farm) -> None:
    for reject in batch.rejects:
        result.causes[reject.cause] += 1
        result.examples.setdefault(reject.cause, reject)
    if not len(batch):
        return
    times = (*result.span, int(batch.time.min()), int(batch.time.max()))
    result.span = min(times), max(times)
    records = zip(batch.device.tolist(), batch.field.tolist(), batch.kind.tolist(), strict=True)
    for (device, named, kind), count in Counter(records).items():
        periods = farm.periods.get(device)
        summary = result.devices.setdefault(periods[-1].device if periods else device, DeviceSummary())
        summary.kinds[Kind(kind)] += count
        summary.named_fields |= {named} - {""}
    routed = route(batch, farm)
    depths_cm = np.nan_to_num(routed.depth_cm, nan=-1).tolist()
    for device, home, depth_cm in set(
        zip(routed.device.tolist(), routed.field.tolist(), depths_cm, strict=True)
    ):
        summary = result.devices.setdefault(device, DeviceSummary())
        summary.fields.add(home)
        summary.depths_cm |= {depth_cm} - {-1}


def _samples(source: Source) -> list[Sample]:
    if isinstance(source, MessageFile):
        return _message_samples(source)
    if isinstance(source, Table):
        return [_table_sample(source.layout, source.sheet)]
    how = {0: _bands(source.wavelengths_nm), **dict.fromkeys(source.chosen, "reflectance")}
    items = [Item(header, how.get(index, "")) for index, header in enumerate(source.headers)]
    items += [Item(source.time_text, "time")] * bool(source.time_text)
    return [Sample(source.format, source.device, {item.path: item for item in items}, logger=source.stated)]


def _bands(wavelengths_nm: bytes) -> str:
    axis = np.frombuffer(wavelengths_nm, "<f8")
    return f"{len(axis)} wavelengths from {axis[0]:g} to {axis[-1]:g} nm"


def _table_sample(layout: Layout, sheet: str = "") -> Sample:
    bands = set(layout.bands)
    items = {
        str(index): Item(header, layout.used.get(index, ""), layout.notes.get(index, ""))
        for index, header in enumerate(layout.headers)
        if index not in bands
    }
    if bands:
        ends = f"{layout.headers[min(bands)]} ... {layout.headers[max(bands)]}"
        unit = "" if layout.reflectance_scale == 1 else ", from %"
        items["bands"] = Item(ends, f"reflectance at {_bands(layout.wavelengths_nm)}{unit}")
    shape = f"sheet {sheet!r}" if sheet else f"separated by {_SEPARATORS[layout.delimiter]}"
    commas = ", with decimal commas" if layout.mark == "," else ""
    return Sample(f"{layout.format}, {shape}{commas}", layout.device, items, True, layout.logger)


def _message_samples(file: MessageFile) -> list[Sample]:
    samples: dict[tuple[str, str], Sample] = {}
    reader = replace(file.reader, local_times=LocalTimes())
    for document in _documents(file):
        reader.sightings = []
        with suppress(Unusable):  # counted when the file is read in earnest
            read_document(reader, document)
        for seen in reader.sightings:
            fresh = Sample(seen.format, seen.device, {}, eui=seen.eui, label=seen.label)
            sample = samples.setdefault((seen.format, seen.device), fresh)
            sample.profile = sample.profile or seen.profile
            for path, value in _leaves(seen.payload, "", seen.used):
                if path in seen.used or (path not in sample.items and len(sample.items) < _MAX_PATHS):
                    note = "" if path in seen.used else f"such as {quote(value)}"
                    sample.items[path] = Item(path, seen.used.get(path, ""), note)
    return list(samples.values())


def _documents(file: MessageFile) -> Iterator[Any]:
    for message in (message for messages in file.messages("") for message in messages):
        try:
            document = documents.parse(message.payload)
        except Unusable:
            continue
        yield from document if isinstance(document, list) and not senml.is_pack(document) else [document]


def _leaves(node: Any, path: str, used: dict[str, str]) -> Iterator[tuple[str, Any]]:
    """Each value of a payload, under the path that a profile would give."""
    if path in used or not isinstance(node, dict | list):
        yield from [(path, node)] if path else ()
    elif isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, f"{path}.{key}" if path else str(key), used)
    elif len(node) > 50:
        yield path, node
    else:
        for index, item in enumerate(node):
            if isinstance(item, list) and any(map(_tag, item)):  # a tag finds an item at any level
                yield from _leaves(item, path, used)
            else:
                yield from _leaves(item, f"{path}[{_tag(item) or index}]", used)


def _tag(item: Any) -> str:
    if isinstance(item, dict) and isinstance(number := item.get("measurementId"), str | int | float):
        return f"measurementId={str(number).removesuffix('.0')}"
    return ""


def report(result: Survey) -> Iterator[str]:
    """The lines that `inspect` prints."""
    yield str(result.path)
    alike: dict[tuple[Any, ...], list[Sample]] = {}
    for sample in result.samples:
        reading = ((item.path, item.how) for item in sample.items.values())
        alike.setdefault((sample.format, sample.profile, *reading), []).append(sample)
    for sample, *others in alike.values():
        sender = "" if sample.is_table else f" from {sample.device}"
        sender += f" and {len(others)} more" if others and sender else ""
        yield f"\n{sample.format}{sender}" + (
            f", with the profile {sample.profile}" if sample.profile else ""
        )
        width = min(56, max((len(item.path) for item in sample.items.values()), default=0))
        for item in sample.items.values():
            yield f"  {item.path:{width}}  {item.how or 'ignored'}{_why(item)}"
    yield ""
    if result.devices:
        yield "Records:"
    for device, summary in list(result.devices.items())[:50]:
        kinds = ", ".join(f"{count:,} {kind.name.lower()}" for kind, count in summary.kinds.items())
        depths = ", ".join(f"{depth:g}" for depth in sorted(summary.depths_cm)[:20])
        fields = ", ".join(sorted(summary.fields)[:10])
        yield (f"{device}: {kinds}" + (f" at {depths} cm" if depths else "") + f", for the field {fields}")
    if len(result.devices) > 50:
        yield f"and {len(result.devices) - 50:,} more devices"
    if result.span:
        yield f"From {to_iso(result.span[0])} to {to_iso(result.span[1])}."
    if result.needs_zone:
        yield "Its times name no time zone, and are shown as UTC; give --time-zone, or one in farm.toml."
    if result.untimed:
        yield "It has no times, so it is for train, predict and evaluate."
    for cause, count in result.causes.most_common():
        example = result.examples[cause]
        yield f"{count:,} rejected as {cause}, such as line {example.offset}: {example.reason}"


def _why(item: Item) -> str:
    guess = meaning(item.path).name
    if item.note.startswith("such as") and guess in NATIVE and meaning(item.path).unit is None:
        return f" ({item.note}; a profile can declare it as {guess})"
    return f" ({item.note})" if item.note and not item.how else ""
