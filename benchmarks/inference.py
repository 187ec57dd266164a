"""An exported stack against its own learners' `predict`."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import records
from benchmarks.figure import Figure
from benchmarks.services import labelled
from smc_stream.models import Stack, export
from smc_stream.models.learners import spectral_learners, spectral_space
from smc_stream.training.spectral import prepare


def _cpu_s(predict: Callable[[np.ndarray], object], rows: np.ndarray) -> float:
    """The best of several runs."""
    times = []
    while len(times) < 5 or sum(times) < 1:
        started = time.process_time()
        predict(rows)
        times.append(time.process_time() - started)
    return min(times)


def stack(_: Path) -> Iterator[Figure]:
    data = prepare(*labelled(records.spectral_farm(seed=8), 500))
    batch = np.resize(data.X, (1000, data.X.shape[1])) * np.random.default_rng(0).uniform(0.9, 1.1, (1000, 1))
    with threadpool_limits(1):
        fitted = Stack(spectral_learners(data.X.shape[1], 0), space=spectral_space()).fit(data.X, data.y)
        served = export(fitted, data.X)
        for title, rows, least in (("a batch of 1,000", batch, 2), ("one record", batch[:1], 20)):
            ours = _cpu_s(served.predict, rows)
            yield Figure(f"stack inference, {title}: CPU µs per record", ours / len(rows) * 1e6)
            yield Figure(
                f"stack inference, {title}: times its learners", _cpu_s(fitted.predict, rows) / ours, least
            )
