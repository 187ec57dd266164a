import threading

import pytest

from smc_stream.hosts.inputs.store import Receipt, StoreError


class FakeStore:
    """Waits while `open` is clear, and fails while `failing` is set."""

    def __init__(self):
        self.groups, self.calls, self.failing, self.open = [], 0, False, threading.Event()
        self.open.set()

    def __call__(self, messages):
        self.calls += 1
        self.open.wait(120)
        if self.failing:
            raise StoreError("disk full")
        self.groups.append(messages)
        return [Receipt(stored=True)] * len(messages)

    @property
    def messages(self):
        return [message for group in self.groups for message in group]

    @property
    def payloads(self):
        return [message.payload for message in self.messages]


@pytest.fixture
def store():
    store = FakeStore()
    yield store
    store.open.set()
