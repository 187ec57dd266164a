import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from deploy.local.process import free_port, wait_for
from smc_stream.results import MESSAGES
from smc_stream.sinks.notifications import Alertmanager, DeliveryError, Notice, Webhook, deliver, notices
from tests.http_stub import HttpStub

SINCE = datetime(2024, 7, 1, tzinfo=UTC)
DRY = Notice(
    id="a1",
    state="firing",
    kind="dry",
    field="north",
    device="",
    depth_cm=None,
    time=SINCE,
    since=SINCE,
    value=18.5,
    threshold=20.0,
    message="north is dry",
)
RESOLVED = msgspec.structs.replace(DRY, state="resolved")


class ListOutbox:
    def __init__(self, waiting=(), still_open=()):
        self.waiting, self.still_open = list(waiting), list(still_open)

    def pending(self, limit):
        self.taken = self.waiting[:limit]
        threading.Event().wait(0.01)
        return self.taken

    def confirm(self):
        del self.waiting[: len(self.taken)]

    def open_alerts(self):
        return self.still_open


@contextmanager
def delivering(outbox, receiver):
    stopping = threading.Event()
    thread = threading.Thread(target=deliver, args=(outbox, receiver, stopping))
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def test_a_row_of_the_pipeline_becomes_a_notice():
    table = MESSAGES["notices"].table({name: [value] for name, value in msgspec.structs.asdict(DRY).items()})
    assert notices(table) == [DRY]


def test_a_webhook_that_fails_for_a_while_gets_everything_once_and_in_order():
    answers = iter([503, 200, 302, 200])
    outbox = ListOutbox([DRY, RESOLVED])
    with HttpStub(lambda request: next(answers)) as hook, delivering(outbox, Webhook(hook.url, "t0ken")):
        wait_for(lambda: not outbox.waiting)
    assert [(body["id"], body["state"]) for body in hook.bodies()] == [("a1", "firing"), ("a1", "resolved")]
    assert hook.accepted[0].headers["Authorization"] == "Bearer t0ken"


def test_a_name_cannot_mention_a_chat_channel():
    with HttpStub() as hook:
        Webhook(hook.url).send([msgspec.structs.replace(DRY, message="<!channel> is dry")])
    assert hook.bodies()[0]["text"] == "&lt;!channel&gt; is dry"
    assert hook.bodies()[0]["message"] == "<!channel> is dry"


def test_a_failure_does_not_reveal_the_address():
    with pytest.raises(DeliveryError, match="refused") as caught:
        Webhook(f"http://me:hunter2@127.0.0.1:{free_port()}/hooks/s3cret").send([DRY])
    assert "s3cret" not in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_alertmanager_holds_an_alert_until_it_is_resolved():
    with HttpStub() as server:
        Alertmanager(server.url).send([DRY, RESOLVED])
    [[firing, resolved]] = server.bodies()
    assert server.accepted[0].path == "/api/v2/alerts"
    assert firing["labels"] == resolved["labels"]
    assert datetime.fromisoformat(firing["endsAt"]) > datetime.now(UTC) + timedelta(days=300)
    assert datetime.fromisoformat(resolved["endsAt"]) <= datetime.now(UTC)


def test_open_alerts_are_repeated_to_alertmanager(monkeypatch):
    monkeypatch.setattr(Alertmanager, "repeat_s", 0.01)
    with HttpStub() as server, delivering(ListOutbox(still_open=[DRY]), Alertmanager(server.url)):
        wait_for(lambda: len(server.accepted) >= 3)
    assert {alert["labels"]["id"] for body in server.bodies() for alert in body} == {"a1"}
