"""Result tables for tests of what stores them."""

import pyarrow as pa

from smc_stream.results import KINDS, Results


def results_of(kind, rows):
    """Columns that a row leaves out are empty."""
    schema = KINDS[kind].schema
    blank = {column.name: "" for column in schema if pa.types.is_dictionary(column.type)}
    return Results({kind: pa.Table.from_pylist([blank | row for row in rows], schema)})
