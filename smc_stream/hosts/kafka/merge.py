"""Puts several partitions' messages in the order in which they were received."""

import heapq
import math
from collections.abc import Collection, Hashable, Mapping
from itertools import takewhile
from operator import attrgetter
from typing import Any

_TIME = attrgetter("timestamp")


class Merge:
    """After an outage each partition is fetched at its own pace, and probes would run days ahead of rain."""

    def __init__(self) -> None:
        self.held: dict[Any, list[Any]] = {}

    def release(self, polled: Mapping[Hashable, list[Any]], behind: Collection[Hashable]) -> list[Any]:
        """Messages than which nothing older can still come from the partitions that are `behind`."""
        for partition, messages in polled.items():
            self.held.setdefault(partition, []).extend(messages)
        if any(partition not in self.held for partition in behind):
            return []
        horizon = min((max(map(_TIME, self.held[partition])) for partition in behind), default=math.inf)
        runs = []
        for partition in sorted(self.held):
            messages = self.held.pop(partition)
            run = list(takewhile(lambda m: m.timestamp <= horizon, messages)) if behind else messages
            runs.append(run)
            if len(run) < len(messages):
                self.held[partition] = messages[len(run) :]
        return runs[0] if len(runs) == 1 else list(heapq.merge(*runs, key=_TIME))
