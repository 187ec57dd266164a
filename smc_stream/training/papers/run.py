"""Runs every comparison on a file, and keeps each table so that a stopped run can resume."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from smc_stream.errors import InputError, SmcError
from smc_stream.formats import SpectraTable
from smc_stream.models.hybrid import has_torch
from smc_stream.training.evaluation import examples_of
from smc_stream.training.papers import agrl, stacking
from smc_stream.training.spectral import Examples

Comparison = Callable[[Examples], Iterator[dict[str, Any]]]

# The slowest come first, so that the cores finish together.
COMPARISONS: dict[str, Comparison] = {
    "learners": stacking.learners,
    "ablations": stacking.ablations,
    "networks": agrl.networks,
    "selection": agrl.selection,
    "gap-filling": agrl.gap_filling,
    "clustering": agrl.clustering,
    "fourier": agrl.fourier,
}


def reproduce(
    tables: dict[str, SpectraTable],
    folder: Path,
    *,
    only: tuple[str, ...] = (),
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> str:
    """The tables as Markdown. Spectra are binned to 200 bands, to bound the network's cost."""
    if unknown := set(only) - set(COMPARISONS):
        raise InputError(f"there is no comparison {min(unknown)!r}; there are: {', '.join(COMPARISONS)}")
    if not has_torch() and {"learners", "ablations"} & set(only or COMPARISONS):
        raise SmcError("the learners and ablations need torch: pip install 'smc-stream[deep]'")
    examples = {name: examples_of(table) for name, table in tables.items()}
    for name, data in examples.items():
        if len(data.y) < 100 or data.X.shape[1] < 50:
            raise InputError(f"{name}: the comparisons need 100 labelled spectra of 50 bands or more")
    jobs = {
        (comparison, name): folder / f"{comparison}-{_digest(data)}.json"
        for comparison in only or COMPARISONS
        for name, data in examples.items()
    }
    work = [delayed(_run)(c, examples[name], path) for (c, name), path in jobs.items() if not path.exists()]
    for done, _ in enumerate(
        Parallel(n_jobs, return_as="generator_unordered")(work), len(jobs) - len(work) + 1
    ):
        if progress:
            progress(done, len(jobs))
    return "\n".join(
        f"## {c}: {name}\n\n{_markdown(json.loads(path.read_bytes()))}" for (c, name), path in jobs.items()
    )


def _run(comparison: str, data: Examples, path: Path) -> None:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rows = list(COMPARISONS[comparison](data))
    path.with_suffix(".part").write_text(json.dumps(rows))
    path.with_suffix(".part").replace(path)


def _markdown(rows: list[dict[str, Any]]) -> str:
    cells = [
        [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row.values()] for row in rows
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in [list(rows[0]), ["---"] * len(rows[0]), *cells])


def _digest(data: Examples) -> str:
    columns = data.bands.wavelengths_nm, data.X, data.y, data.groups, data.times
    return hashlib.sha256(b"".join(column.tobytes() for column in columns if column is not None)).hexdigest()[
        :12
    ]
