"""Drops the records that ingest sends a second time after a crash or a rebalance."""

from typing import NamedTuple

import numpy as np

from smc_stream.records import Batch, Kind


class Mark(NamedTuple):
    """The last record taken from a source."""

    offset: int = -1
    part: int = 0
    received: int = 0  # the latest so far. A lower offset that came later is new: the topic was made again.


def drop_repeats(batch: Batch, marks: dict[str, Mark]) -> Batch:
    """The records beyond their sources' marks, which are moved up to them."""
    fresh = np.ones(len(batch), bool)
    sources = set(batch.source.tolist())
    for source in sources:
        rows = np.flatnonzero((batch.kind != Kind.TICK) & (len(sources) == 1 or batch.source == source))
        mark, offset, received = marks.get(source, Mark()), batch.offset[rows], batch.received[rows]
        beyond = (offset > mark.offset) | ((offset == mark.offset) & (batch.part[rows] > mark.part))
        fresh[rows] = beyond | (received > mark.received)
        if (taken := rows[fresh[rows]]).size:
            last = taken[-1]
            marks[source] = Mark(
                int(batch.offset[last]), int(batch.part[last]), max(int(received.max()), mark.received)
            )
    return batch if fresh.all() else batch.keep(fresh)
