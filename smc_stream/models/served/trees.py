"""The one loop through which every library's trees are served."""

from typing import Any

import numpy as np

from smc_stream.kernels import kernel
from smc_stream.records import Floats

_BLOCK = 64


@kernel
def add_leaves(X: Floats, nodes: Any, numbers: Floats, roots: Any, outputs: Any, out: Floats) -> None:
    """Add each tree's leaf to its column of `out`. Indices are unsigned, which spares a test for negatives.

    A block of rows descends a level at a time, without branches, so the processor overlaps their loads.
    """
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(X), _BLOCK):
        rows, block = min(_BLOCK, len(X) - start), X[start:]
        for tree in range(len(roots)):
            at[:rows] = roots[tree]
            moved = True
            while moved:
                moved = False
                for row in range(rows):
                    node = at[row]
                    x = block[row, nodes[node, 0]]
                    side = np.uint32(1 + (x > numbers[node]) + 2 * (x != x))
                    at[row] = nodes[node, side]
                    moved |= at[row] != node
            for row in range(rows):
                out[start + row, outputs[tree]] += numbers[at[row]]
