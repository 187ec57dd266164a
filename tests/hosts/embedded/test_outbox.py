import threading
from datetime import UTC, datetime

import pytest

from smc_stream.hosts.embedded import outbox
from smc_stream.hosts.embedded.folder import Folder
from smc_stream.sinks.notifications import Notice


@pytest.fixture
def folder(tmp_path):
    with Folder(tmp_path) as folder:
        yield folder


def add(folder, *changes):
    moment = datetime(2026, 5, 1, tzinfo=UTC)
    rest = {"kind": "dry", "field": "f", "device": "", "time": moment, "since": moment, "message": ""}
    rest |= dict.fromkeys(("depth_cm", "value", "threshold"))
    outbox.add(folder.db, [Notice(id=name, state=state, **rest) for name, state in map(str.split, changes)])


def view(folder, receiver):
    (stopping := threading.Event()).set()
    return outbox.SqliteOutbox(folder.database, receiver, stopping)


def names(notices):
    return [f"{notice.id} {notice.state}" for notice in notices]


def test_each_receiver_gets_every_notice_in_order_until_it_confirms(folder):
    quick, _ = view(folder, "quick"), view(folder, "down")
    add(folder, "a firing", "b firing", "a resolved")
    assert names(quick.pending(2)) == names(quick.pending(2)) == ["a firing", "b firing"]
    quick.confirm()
    assert names(quick.open_alerts()) == ["a firing", "b firing"]
    quick = view(folder, "quick")
    assert names(quick.pending(9)) == ["a resolved"]
    quick.confirm()
    assert (names(quick.pending(9)), names(quick.open_alerts())) == ([], ["b firing"])
    assert names(view(folder, "down").pending(9)) == ["a firing", "b firing", "a resolved"]


def test_a_new_receiver_hears_of_open_alerts_but_not_of_those_long_over(folder):
    add(folder, "a firing", "b firing", "a resolved")
    new = view(folder, "new")
    assert names(new.pending(9)) == ["b firing"]
    new.confirm()
    assert (names(new.pending(9)), names(new.open_alerts())) == ([], ["b firing"])
