"""Tells whoever is waiting what takes the time."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from tqdm import tqdm


def progress(doing: str, unit: str, total: int | None = None) -> Any:
    """A bar on standard error. Into a log it writes only for a long job, and seldom."""
    pace = {} if sys.stderr.isatty() else {"delay": 2, "mininterval": 5}
    return tqdm(desc=doing, total=total, unit=f" {unit}", unit_scale=True, leave=False, **pace)


class _Announcer(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            tqdm.write("Compiling the pipeline. This takes up to a minute, and only once.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        """Numba requires this method."""


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so if any kernel turns out not to be in the cache."""
    with event.install_listener("numba:compile", _Announcer()):
        yield
