"""Tells Alertmanager and webhooks about alerts. Each receiver has its own outbox and its own thread."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Protocol
from urllib.parse import unquote

import msgspec
import pyarrow as pa
import urllib3

from smc_stream.sinks import prometheus

log = logging.getLogger(__name__)

LONGEST_PAUSE_S = 10.0


class Notice(msgspec.Struct, frozen=True, kw_only=True):
    """An alert that began or ended: a row of `results["notices"]`, and the JSON that webhooks get."""

    format: int = 1
    id: str  # the same when the alert fires and when it is resolved
    state: str
    kind: str
    field: str
    device: str
    depth_cm: float | None
    time: datetime
    since: datetime
    value: float | None
    threshold: float | None
    message: str


def notices(table: pa.Table) -> list[Notice]:
    return msgspec.convert(table.to_pylist(), list[Notice])


class DeliveryError(Exception):
    """The receiver did not confirm. The message never holds its address, which may be a secret."""


class Receiver(ABC):
    name: ClassVar[str]
    at_once: ClassVar[int]  # notices in one request
    repeat_s: ClassVar[float | None] = None  # how often it must hear again about open alerts

    def __init__(self, url: str, token: str = "", ca_path: str = "") -> None:
        parts = urllib3.util.parse_url(url)
        self._url = parts._replace(auth=None).url
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        elif parts.auth:
            self._headers |= urllib3.make_headers(basic_auth=unquote(parts.auth), basic_auth_encoding="utf-8")
        self._http = urllib3.PoolManager(ca_certs=ca_path or None, retries=False, timeout=10)

    @abstractmethod
    def send(self, notices: Sequence[Notice]) -> None:
        """Deliver up to `at_once` notices, or raise DeliveryError."""

    def _post(self, url: str, body: object) -> None:
        try:
            response = self._http.request(
                "POST", url, body=msgspec.json.encode(body), headers=self._headers, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise DeliveryError(f"{type(error).__name__}: {error.__context__ or 'no answer'}") from None
        if not 200 <= response.status < 300:
            raise DeliveryError(f"it answered {response.status}")


class Webhook(Receiver):
    """One POST for each change. `text` is what chat services such as Slack and Mattermost show."""

    name, at_once = "webhook", 1

    def send(self, notices: Sequence[Notice]) -> None:
        for notice in notices:
            body = {**msgspec.structs.asdict(notice), "text": _chat_text(notice.message)}
            self._post(self._url, body)


def _chat_text(message: str) -> str:
    """Chat services read <...> as a link or a mention, and a device may be given any name."""
    return message.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


class Alertmanager(Receiver):
    """It forgets alerts when it restarts, so open ones are repeated; and they end only when we say so."""

    name, at_once, repeat_s = "alertmanager", 500, 30.0

    def send(self, notices: Sequence[Notice]) -> None:
        now = datetime.now(UTC)
        self._post(f"{self._url.rstrip('/')}/api/v2/alerts", [self._alert(n, now) for n in notices])

    @staticmethod
    def _alert(notice: Notice, now: datetime) -> dict[str, Any]:
        labels = {
            "alertname": notice.kind,
            "kind": notice.kind,
            "service": "smc-stream",
            "severity": "critical" if notice.kind == "dry" else "warning",
            "field": notice.field,
            "device": notice.device,
            "depth_cm": "" if notice.depth_cm is None else f"{notice.depth_cm:g}",
            "id": notice.id,
        }
        return {
            "labels": {name: value for name, value in labels.items() if value},
            "annotations": {"summary": notice.message},
            "startsAt": min(notice.since, now),
            "endsAt": now + timedelta(days=365 if notice.state == "firing" else 0),
        }


class Outbox(Protocol):
    """One receiver's durable queue, which a host keeps."""

    def pending(self, limit: int) -> Sequence[Notice]:
        """The oldest notices not yet confirmed. If there are none, wait up to about a second for some."""

    def confirm(self) -> None:
        """Record that those last returned by `pending` were delivered."""

    def open_alerts(self) -> Sequence[Notice]:
        """The confirmed firing notices that no confirmed notice has resolved."""


def deliver(outbox: Outbox, receiver: Receiver, stopping: threading.Event) -> None:
    """Empty the outbox into the receiver, in order, retrying for as long as it takes."""
    failures = prometheus.NOTIFICATION_FAILURES.labels(receiver.name)
    delivered = prometheus.NOTIFICATIONS.labels(receiver.name)
    repeat_at, pause_s = 0.0, 0.0
    while not stopping.wait(pause_s):
        try:
            if waiting := outbox.pending(receiver.at_once):
                receiver.send(waiting)
                outbox.confirm()
                delivered.inc(len(waiting))
            if receiver.repeat_s and time.monotonic() >= repeat_at and (still_open := outbox.open_alerts()):
                for start in range(0, len(still_open), receiver.at_once):
                    receiver.send(still_open[start : start + receiver.at_once])
                repeat_at = time.monotonic() + receiver.repeat_s
            pause_s = 0.0
        except DeliveryError as error:
            failures.inc()
            repeat_at, pause_s = 0.0, min(2 * pause_s or 0.25, LONGEST_PAUSE_S)
            log.warning("cannot deliver to the %s, and will try again: %s", receiver.name, error)
