"""A simulated farm's messages, sent without pause: most straight to Kafka, the rest through the gateways."""

import itertools
import json
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.client import HTTPException

from deploy.local.process import HOST, get, wait_for
from smc_stream.hosts.kafka.sender import Sender
from smc_stream.simulator import SimulatedFarm
from smc_stream.times import HOUR
from tests.embedded_host import as_records

_START = 1_717_200_000_000_000  # June 2024


class Load:
    """As a context manager, it sends. `sent` then holds every message, and each was acknowledged."""

    def __init__(self, stack, seed, gateway_ports):
        self.farm, self.sent = SimulatedFarm(seed, 24, _START, bands=30), []
        self._stack, self._gateways = stack, itertools.cycle(gateway_ports)
        self._stopping, self._pool = threading.Event(), ThreadPoolExecutor(1)

    def __enter__(self):
        self._sending = self._pool.submit(self._send)

    def __exit__(self, *_):
        self._stopping.set()
        self._sending.result()

    def _send(self):
        with Sender(self._stack.kafka) as sender:
            for until in itertools.count(_START + HOUR, HOUR):
                batch = self.farm.advance(until)
                messages = [(record["device"], json.dumps(record).encode()) for record in as_records(batch)]
                messages.append(("broken", b"{broken at %d" % until))
                for device, message in messages:
                    if lane := zlib.crc32(device.encode()) % 40:
                        # Dated as if it had arrived at once, so that people are told about its alerts.
                        sender.send("raw", lane % 4, message, received=b"%d" % until)
                    else:
                        wait_for(partial(self._post, message), "a gateway", timeout_s=600)
                    self.sent.append(message)
                if self._stopping.wait(0.4):
                    return

    def _post(self, message):
        with suppress(OSError, HTTPException):
            return get(f"http://{HOST}:{next(self._gateways)}/records", message) is not None
