"""Subscribes to an MQTT broker, which keeps each message for us until we have stored it."""

import logging
import queue
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from smc_stream import times
from smc_stream.errors import InputError
from smc_stream.formats import Message
from smc_stream.hosts import settings
from smc_stream.hosts.inputs.store import MAX_PAYLOAD_BYTES, Store, StoreError
from smc_stream.records import Batch, Reject
from smc_stream.sinks import prometheus

log = logging.getLogger(__name__)

# Uplinks of ChirpStack and of The Things Stack, and records in our own format.
TOPICS = ("application/+/device/+/event/up", "v3/+/devices/+/up", "smc/records/#")

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MAX_WAITING = 256


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    client_id: str  # names the session, in which the broker holds messages while we are away
    topics: tuple[str, ...] = TOPICS
    tls: ssl.SSLContext | None = None
    username: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls, client_id: str) -> Self | None:
        if not (address := settings.setting("MQTT_URL")):
            return None
        try:
            url = urlsplit(address)
            if not url.hostname or url.username is not None:
                raise ValueError
            default_port = _PORTS[url.scheme]
            port = url.port or default_port
        except (KeyError, ValueError):
            raise InputError(
                "SMC_MQTT_URL must be mqtts://HOST:PORT, or mqtt://HOST:PORT for no TLS; "
                "credentials go in SMC_MQTT_USERNAME and SMC_MQTT_PASSWORD"
            ) from None
        topics = tuple(filter(None, map(str.strip, settings.setting("MQTT_TOPICS").split(","))))
        for topic in topics:
            _check_filter(topic)
        if url.scheme == "mqtt" and (settings.setting("MQTT_CA") or settings.setting("MQTT_CERT")):
            raise InputError("SMC_MQTT_CA and SMC_MQTT_CERT are for TLS, so SMC_MQTT_URL must begin mqtts://")
        return cls(
            url.hostname,
            port,
            settings.setting("MQTT_CLIENT_ID", client_id),
            topics or TOPICS,
            _tls() if url.scheme == "mqtts" else None,
            settings.setting("MQTT_USERNAME"),
            settings.secret("MQTT_PASSWORD"),
        )


class _Delivery(NamedTuple):
    message: Message
    connection: int
    packet: int
    qos: int


class MqttInput:
    def __init__(self, broker: Broker, store: Store, stopping: threading.Event) -> None:
        self.subscribed = False
        self._broker, self._store, self._stopping = broker, store, stopping
        self._waiting: queue.Queue[_Delivery] = queue.Queue(_MAX_WAITING)
        self._connection = 0
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, broker.client_id, clean_session=False, manual_ack=True
        )
        if broker.tls:
            client.tls_set_context(broker.tls)
        if broker.username:
            client.username_pw_set(broker.username, broker.password or None)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
        client.reconnect_delay_set(1, 10)

    def run(self) -> None:
        """Store and acknowledge messages until the service stops."""
        if not self._connect():
            return
        self._client.loop_start()  # reconnects by itself from here on
        try:
            while not (self._stopping.is_set() and self._waiting.empty()):
                with suppress(queue.Empty):
                    group = [self._waiting.get(timeout=0.2)]
                    group += [self._waiting.get() for _ in range(self._waiting.qsize())]
                    if not self._save(group):
                        break
        finally:
            self._stopping.set()
            self._client.disconnect()
            self._client.loop_stop()

    def _connect(self) -> bool:
        while True:
            try:
                self._client.connect(self._broker.host, self._broker.port)
                return True
            except OSError as error:
                log.warning("cannot reach MQTT at %s:%d: %s", self._broker.host, self._broker.port, error)
            if self._stopping.wait(2):
                return False

    def _save(self, group: list[_Delivery]) -> bool:
        while True:
            try:
                self._store([delivery.message for delivery in group])
                break
            except StoreError as error:
                log.error("leaving MQTT messages unacknowledged: %s", error)
            if self._stopping.wait(2):
                return False
        prometheus.REQUESTS.labels("mqtt", "stored").inc(len(group))
        for delivery in group:
            # After a reconnection the number may stand for another message. This one comes again.
            if delivery.connection == self._connection:
                self._client.ack(delivery.packet, delivery.qos)
        return True

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _more: Any) -> None:
        if reason.is_failure:
            log.error("MQTT refused us (%s); check SMC_MQTT_USERNAME and SMC_MQTT_PASSWORD", reason)
        else:
            client.subscribe([(topic, 1) for topic in self._broker.topics])

    def _on_subscribe(self, _client: Client, _data: Any, _id: int, reasons: list[ReasonCode], _: Any) -> None:
        for topic, reason in zip(self._broker.topics, reasons, strict=False):
            if reason.is_failure:
                log.warning("MQTT refused the subscription to %s; see SMC_MQTT_TOPICS", topic)
            elif reason.value == 0:
                log.warning("MQTT offers only QoS 0 for %s, and keeps nothing while we are away", topic)
        self.subscribed = not all(reason.is_failure for reason in reasons)
        if self.subscribed:
            log.info("subscribed to MQTT at %s:%d", self._broker.host, self._broker.port)

    def _on_disconnect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _: Any) -> None:
        self._connection += 1
        self.subscribed = False
        if not self._stopping.is_set():
            log.warning("lost the connection to MQTT (%s), and will try again", reason)

    def _on_message(self, _client: Client, _data: Any, received: MQTTMessage) -> None:
        payload = received.payload if len(received.payload) <= MAX_PAYLOAD_BYTES else _too_large(received)
        message = Message(bytes(payload), "mqtt", 0, times.now(), received.topic)
        while not self._stopping.is_set():
            with suppress(queue.Full):
                delivery = _Delivery(message, self._connection, received.mid, received.qos)
                self._waiting.put(delivery, timeout=0.2)
                return


def _too_large(received: MQTTMessage) -> bytes:
    """MQTT cannot refuse a message, so a reject with its first bytes is stored in its place."""
    reason = (
        f"{len(received.payload):,} bytes are more than the {MAX_PAYLOAD_BYTES:,} allowed; split the message"
    )
    batch = Batch.of()
    batch.rejects.append(Reject(0, received.topic, 1, 0, "too_large", reason, bytes(received.payload[:200])))
    return batch.to_bytes()


def _check_filter(topic: str) -> None:
    levels = topic.split("/")
    if "#" in levels[:-1] or any(len(level) > 1 and ("+" in level or "#" in level) for level in levels):
        raise InputError(f"SMC_MQTT_TOPICS: in {topic!r}, + and # must be whole levels, and # the last")


def _tls() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.setting("MQTT_CA") or None)
        if certificate := settings.setting("MQTT_CERT"):
            context.load_cert_chain(certificate, settings.setting("MQTT_KEY") or None)
    except OSError as error:
        raise InputError(f"SMC_MQTT_CA, _CERT and _KEY must be paths of PEM files: {error}") from None
    return context
