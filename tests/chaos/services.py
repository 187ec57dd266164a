"""Several copies of each Kafka service, under load and faults."""

import random
import time
import urllib.error
from contextlib import ExitStack

from deploy.local import servers
from deploy.local.process import free_port, get
from deploy.local.stack import Stack
from tests.chaos import audit
from tests.chaos.faults import COPIES, schedule
from tests.chaos.load import Load
from tests.http_stub import HttpStub

_FAULTS_BETWEEN_CHECKS = 10
_STALL_S = 180


def run(folder, *, faults, seed):
    """On servers of its own."""
    properties = {"log.cleaner.backoff.ms": 1000}
    with (
        servers.kafka(folder / "kafka", properties=properties) as broker,
        servers.influxdb(folder / "influxdb") as influxdb,
        Stack(folder, broker, influxdb) as stack,
    ):
        return disturb(stack, schedule(faults, random.Random(seed)), seed)


def disturb(stack, faults, seed, copies=COPIES):
    """Do these faults to a stack that is not running yet, and count the harm."""
    with ExitStack() as exits:
        chaos = Chaos(stack, seed, copies, exits)
        chaos.heal()
        with chaos.load:
            for number, fault in enumerate(faults, 1):
                print(f"{number:3} {fault.__name__}", fault(chaos) or "", flush=True)
                if number % _FAULTS_BETWEEN_CHECKS == 0:
                    chaos.check_progress()
                chaos.pause(0, 2)
        chaos.check_progress()
        harm = audit.audit(chaos)
    logs = [service.log.read_text() for service in stack.services.values() if service.log.exists()]
    stalls = chaos.stalls + sum(log.count('"message": "stalled"') for log in logs)
    return {"faults": len(faults), "records": len(chaos.load.sent), **harm, "stalls": stalls}


class Chaos:
    """What a fault has to work with."""

    def __init__(self, stack, seed, copies, exits):
        self.stack, self.random, self.stalls = stack, random.Random(seed), 0
        self.webhook = exits.enter_context(HttpStub())
        self.proxy = exits.enter_context(HttpStub(self.forward))  # between the writers and InfluxDB
        gateway_ports = [free_port() for _ in range(copies["gateway"])]
        self.load = Load(stack, seed, gateway_ports)
        (config := stack.folder / "farm.toml").write_text(self.load.farm.toml)
        stack.environment |= {
            "SMC_CONFIG": str(config),
            "SMC_INFLUX_URL": self.proxy.url,
            "SMC_WEBHOOK_URL": self.webhook.url,
            "SMC_PARTITIONS": "4",
            "SMC_KAFKA_SESSION_TIMEOUT_S": "4",
            "SMC_TICK_S": "5",
            "SMC_SAVE_EVERY_S": "3",
        }
        self.wanted = []  # the copies that are meant to be running
        for name, count in copies.items():
            for copy in range(count):
                self.add(
                    f"{name}-{copy}", *(["--port", str(gateway_ports[copy])] if name == "gateway" else [])
                )

    def add(self, name, *arguments):
        service = self.stack.service(name, *arguments)
        (scratch := service.folder / "scratch").mkdir(exist_ok=True)
        service.environment["TMPDIR"] = str(scratch)
        self.wanted.append(name)
        return service

    def pick(self, service):
        """One copy of a service, once it is working."""
        names = [name for name in self.wanted if name.startswith(service)]
        return self.stack.services[self.random.choice(names)].wait_ready()

    def pause(self, least_s, most_s):
        time.sleep(self.random.uniform(least_s, most_s))

    def forward(self, request):
        try:
            answer = get(
                self.stack.influxdb.url + request.path, request.body if request.method == "POST" else None
            )
        except urllib.error.HTTPError as error:
            return error.code, {}, error.read()
        except OSError:
            return 502
        return 200, {"X-Influxdb-Version": "1"}, answer

    def heal(self):
        self.stack.start(*self.wanted)

    def check_progress(self):
        """A stall is a copy that has ended by itself, or a backlog that does not clear."""
        self.stalls += sum(not self.stack.services[name].running() for name in self.wanted)
        try:
            self.heal()
            self.stack.drain(_STALL_S)
            self.stack.wait_until_read("notifier.webhook", "alerts", timeout_s=_STALL_S)
        except TimeoutError as error:
            print("stalled:", error, flush=True)
            self.stalls += 1
        self.proxy.requests.clear()
        self.proxy.accepted.clear()
