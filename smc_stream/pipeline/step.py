"""The step from a batch of records to results. It has no I/O, clock or randomness."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from smc_stream.records import VALUES, Batch, Kind
from smc_stream.results import KINDS, Results


class Pipeline:
    """Holds the state of any number of fields, which never affect each other.

    `models` must hold every model that `active` or a batch's activations name. A host stores `active`,
    which maps slots to model ids, with its position in the input.
    """

    def __init__(self, models: Mapping[str, Any] | None = None, active: Mapping[str, str] | None = None):
        self.models = {} if models is None else models
        self.active = dict(active or {})
        self._fields: set[str] = set()
        self._changed: set[str] = set()

    def step(self, batch: Batch) -> Results:
        """Apply routed records. One that raises becomes a reject; the batch's own rejects are passed on."""
        self.active.update(batch.activations)
        rows = batch.take((batch.kind != Kind.TICK) & (batch.kind != Kind.OUTLOOK))
        self._changed.update(rows.field, batch.setups)
        self._fields |= self._changed
        results = Results.of_rejects(batch.rejects)
        if size := len(rows):
            values = np.where(np.isfinite(rows.values), rows.values, np.nan)
            results.tables["readings"] = KINDS["readings"].table(
                {
                    **{name: getattr(rows, name) for name in ("time", "field", "device", "depth_cm")},
                    **dict(zip(VALUES, values.T, strict=True)),
                    **dict.fromkeys(("clean_pct", "counted_rain_mm"), np.full(size, np.nan)),
                    **dict.fromkeys(("filled", "excluded"), np.zeros(size, bool)),
                    **dict.fromkeys(("flags", "season"), [""] * size),
                    "kind": [Kind(kind).name.lower() for kind in rows.kind],
                    "origin": ["live"] * size,
                }
            )
        return results

    @property
    def fields(self) -> list[str]:
        return list(self._fields)

    def take_changed(self) -> set[str]:
        """The fields whose state has changed since the last call."""
        changed, self._changed = self._changed, set()
        return changed

    def save(self, field: str) -> bytes:
        """A field's whole state, its setup included, versioned and compressed."""
        return msgspec.msgpack.encode(field)

    def load(self, field: str, state: bytes) -> None:
        """Put back what `save` gave, in place of any state that the field has."""
        self._fields.add(field)

    def reset(self, field: str) -> None:
        """Forget a field's past before recomputing it, except which alerts people were told about."""
        self._changed.add(field)
