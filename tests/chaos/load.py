"""A simulated farm's messages, sent without pause: most straight to Kafka, the rest through the gateways."""

import itertools
import json
import math
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.client import HTTPException

import numpy as np

from deploy.local.process import HOST, get, wait_for
from smc_stream.hosts.kafka.sender import Sender
from smc_stream.records import VALUES, Kind
from smc_stream.simulator import SimulatedFarm
from smc_stream.times import HOUR, to_iso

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
                messages = [(batch.device[row], _json(batch, row)) for row in range(len(batch))]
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


def _json(batch, row):
    numbers = dict(zip(VALUES, batch.values[row].tolist(), strict=True))
    numbers |= {"depth_cm": batch.depth_cm[row], "period_h": batch.period_h[row]}
    record = {"time": to_iso(batch.time[row]), "device": batch.device[row]}
    record |= {name: min(value, 9999) for name, value in numbers.items() if not math.isnan(value)}
    if batch.kind[row] == Kind.OUTLOOK:
        record["valid_time"] = to_iso(batch.valid_time[row])
    if batch.kind[row] == Kind.SPECTRUM:
        record["wavelengths_nm"] = np.frombuffer(batch.wavelengths_nm[row]).tolist()
        bands = np.frombuffer(batch.reflectance[row], "<f4").tolist()
        record["reflectance"] = [None if math.isnan(band) else band for band in bands]
    return json.dumps(record).encode()
