"""The fields' states, kept as a saved copy and a journal of the batches applied since.

A state is hundreds of times the size of a record, so in a large fleet it is saved only now and then.
"""

import sqlite3
from dataclasses import replace
from typing import Any

from smc_stream.config import Farm, FieldSetup
from smc_stream.hosts.embedded.folder import pack, unpack
from smc_stream.hosts.embedded.models import FolderShelf
from smc_stream.pipeline.step import Pipeline
from smc_stream.records import Batch
from smc_stream.results import Results
from smc_stream.sinks import prometheus

# Saving a state costs about as much as applying this many records, and so does one step however small.
# Waiting until the journal is worth as much as the saving bounds both the writing and the recovery.
RECORDS_PER_SAVE = 64


class States:
    """Every method is to be called within a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.shelf = FolderShelf(db)
        self._models: dict[str, Any] = {}
        self.pipeline = Pipeline(self._models, dict(db.execute("SELECT slot, model FROM active")))
        self._db = db
        self._farm: Farm | None = None
        self._setups: dict[str, FieldSetup] = {}  # as last given to the pipeline
        self._unsaved: set[str] = set()
        self._journal_cost = 0
        for field, state in db.execute("SELECT field, state FROM states"):
            self.pipeline.load(field, state)
        for (packed,) in db.execute("SELECT batch FROM journal ORDER BY id"):
            self._apply(unpack(packed))  # its results were stored with it

    def step(self, routed: Batch, farm: Farm) -> Results:
        activations = self.shelf.registry().activations
        routed = replace(routed, setups=self._new_setups(routed, farm), activations=activations)
        results = self._apply(routed)
        if "examples" in results.tables:
            self.shelf.add_examples(results["examples"])
        if self._journal_cost >= RECORDS_PER_SAVE * len(self._unsaved):
            self.save()
        else:
            self._db.execute("INSERT INTO journal (batch) VALUES (?)", [pack(replace(routed, rejects=[]))])
        return results

    def save(self) -> None:
        states = ((field, self.pipeline.save(field)) for field in sorted(self._unsaved))
        self._db.executemany("REPLACE INTO states VALUES (?, ?)", states)
        self._db.execute("DELETE FROM journal")
        self._db.execute("DELETE FROM active")
        self._db.executemany("INSERT INTO active VALUES (?, ?)", self.pipeline.active.items())
        self._unsaved, self._journal_cost = set(), 0
        prometheus.FIELDS.set(len(self.pipeline.fields))

    def put(self, field: str, state: bytes) -> None:
        """Replace a field's state, and save all of them, so that the journal is not applied to it again."""
        self.pipeline.load(field, state)
        self._setups.pop(field, None)
        self._unsaved.add(field)
        self.save()

    def _apply(self, routed: Batch) -> Results:
        self.shelf.hold(self._models, self.pipeline.active | routed.activations)
        results = self.pipeline.step(routed)
        self._unsaved |= self.pipeline.take_changed()
        self._journal_cost += len(routed) + RECORDS_PER_SAVE
        return results

    def _new_setups(self, routed: Batch, farm: Farm) -> dict[str, FieldSetup]:
        fields = set(routed.field.tolist()) - self._setups.keys() - {""}
        if farm is not self._farm:
            self._farm = farm
            fields.update(self.pipeline.fields)
        setups = {field: farm.setup(field) for field in sorted(fields)}
        changed = {field: setup for field, setup in setups.items() if setup != self._setups.get(field)}
        self._setups |= changed
        return changed
