"""Runs files through the pipeline."""

from collections.abc import Sequence
from pathlib import Path

from smc_stream.formats import read_files
from smc_stream.hosts.embedded.engine import Engine
from smc_stream.hosts.embedded.terminal import progress
from smc_stream.hosts.summary import Summary


def replay(engine: Engine, paths: Sequence[Path], time_zone: str | None) -> Summary:
    """Each batch is stored as it is done, and known records are skipped: to resume, call it again."""
    summary, newest = Summary(), []
    with progress("Replaying", "records") as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        for batch in read_files(paths, engine.farm_file.current(), time_zone, show):
            summary.add(len(batch), engine.feed(batch))
            if len(batch):
                newest.append(int(batch.time.max()))
    if newest:
        summary.add(
            0, engine.tick(max(newest))
        )  # a field that fell silent has no record of its own to say so
    engine.save()
    return summary
