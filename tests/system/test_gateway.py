import json
import signal

from paho.mqtt import publish

from deploy.local.process import free_port, wait_for
from smc_stream.hosts.inputs.store import MAX_PAYLOAD_BYTES
from smc_stream.times import DAY, HOUR, now
from tests.embedded_host import post, reading, run


def test_http_and_mqtt_reach_kafka_and_only_then_are_acknowledged(stack, broker, mosquitto):
    def raw():
        return [(message.value, dict(message.headers)["event"]) for message in stack.messages("raw")]

    port, largest = free_port(), b"x" * MAX_PAYLOAD_BYTES
    url = f"http://127.0.0.1:{port}"
    gateway = stack.service("gateway", "--port", str(port), mqtt_url=f"mqtt://{mosquitto.address}")
    gateway.start().wait_ready()
    wait_for(lambda: "subscribed to MQTT" in gateway.log.read_text())
    assert [post(url, body, "/records?event=up").status for body in (b"first", largest)] == [202, 202]
    assert raw() == [(b"first", b"up"), (largest, b"up")]

    broker.signal(signal.SIGSTOP)
    try:
        publish.single("smc/records", b"during", 1, hostname="127.0.0.1", port=mosquitto.port)
        assert post(url, b"refused").status == 503
    finally:
        broker.signal(signal.SIGCONT)
    wait_for(lambda: post(url, b"after").status == 202)
    wait_for(lambda: (b"during", b"smc/records") in raw())
    assert (b"after", b"") in raw()
    assert gateway.stop() == 0


def test_the_repair_commands_reach_kafka_without_a_data_folder(stack, tmp_path, monkeypatch):
    (config := tmp_path / "farm.toml").write_text("[fields.north]\n")
    for name, value in (stack.environment | {"SMC_CONFIG": str(config)}).items():
        monkeypatch.setenv(name, value)
    stack.start("ingest")
    start = now() - DAY
    zoneless = reading(start, field="north") | {"time": reading(start + HOUR)["time"].rstrip("Z")}
    with stack.kafka.producer() as producer:
        payload = json.dumps([reading(start, field="north"), zoneless]).encode()
        producer.send(stack.kafka.name("raw"), payload).get(60)
    wait_for(lambda: "1 no_time_zone" in run("rejects"))
    config.write_text('[devices.probe]\nfield = "north"\ntime_zone = "UTC"\n')
    assert "sent again: 1." in run("rejects", "--retry")
    assert "no rejects" in run("rejects")
    assert "Records queued" in run("recompute", "north")
