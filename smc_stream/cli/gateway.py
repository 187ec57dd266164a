"""The command that bridges HTTP and MQTT to Kafka."""

from pathlib import Path

import click

from smc_stream.cli import embedded, options


@click.command()
@embedded.host
@embedded.port
@options.config
def gateway(host: str, port: int, config: Path | None) -> None:
    """Take messages over HTTP and MQTT, and put them in Kafka."""
    from smc_stream.hosts.inputs.access import Listener
    from smc_stream.hosts.inputs.mqtt import Broker
    from smc_stream.hosts.kafka.gateway import work
    from smc_stream.hosts.kafka.host import run

    listener, broker = Listener.from_environment(host, port), Broker.from_environment("smc-gateway")
    run("gateway", lambda kafka: work(kafka, listener, broker))


COMMANDS = [gateway]
