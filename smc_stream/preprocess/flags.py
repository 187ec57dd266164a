"""Quality flags. Each value of a record has its own set, held as bits."""

from functools import lru_cache

import numpy as np

from smc_stream.records import VALUES

NAMES = (
    *("failed_read", "sentinel", "range", "spike", "frozen", "unconfirmed"),
    *("plateau", "unexplained_rise", "repaired"),
)
FAILED_READ, SENTINEL, RANGE, SPIKE, FROZEN, UNCONFIRMED, PLATEAU, UNEXPLAINED_RISE, REPAIRED = (
    1 << bit for bit in range(len(NAMES))
)
FAULTY = FAILED_READ | SENTINEL | RANGE | UNCONFIRMED  # the sensor's fault
EXCLUDING = FAULTY | SPIKE | FROZEN  # keeps a value from models and alerts; the rest only advise

FLAGGED = (*VALUES, "time")
TIME = len(VALUES)


@lru_cache(maxsize=4096)
def describe(flags: bytes) -> str:
    """One record's flags in words, such as "moisture_pct:spike soil_temp_c:sentinel"."""
    return " ".join(
        f"{value}:{name}"
        for value, bits in zip(FLAGGED, np.frombuffer(flags, np.uint16).tolist(), strict=True)
        for bit, name in enumerate(NAMES)
        if bits >> bit & 1
    )
