"""Kills `serve` and `replay` and fills their disk, and compares what they stored with an undisturbed run.

The disk is "filled" by lowering the process's limit on file size, so that writes fail partway through.
"""

import json
import random
import resource
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import psutil
import urllib3

from deploy.local.process import Process, wait_for
from smc_stream.hosts.embedded.engine import Engine
from smc_stream.hosts.embedded.folder import Folder
from smc_stream.simulator import SimulatedFarm
from smc_stream.times import DAY, from_datetime
from tests.embedded_host import COMMAND, as_records, differences, post, serving, write_lines
from tests.embedded_host import run as command

_START = 19_850 * DAY
_FAULTS = ("kill", "full disk", "terminate", "kill", "full disk and kill")


def run(folder: Path, *, faults: int, seed: int) -> dict[str, int]:
    """`lost` counts missing rows and messages; `wrong` counts rows that differ or should not be there."""
    report = Counter(dict.fromkeys(("faults", "records", "lost", "wrong", "stalls"), 0))
    rng = random.Random(seed)
    try:
        _disturb_serve(folder / "serve", faults - faults // 2, rng, report)
        for attempt in range(faults):
            if left := faults - report["faults"]:
                _disturb_replay(folder / f"replay-{attempt}", left, rng, report)
    except TimeoutError as error:
        print(f"stalled: {error}", file=sys.stderr)
        report["stalls"] += 1
    return dict(report)


def _disturb_serve(folder, faults, rng, report):
    records, config = _simulate(folder, rng, days=2 + faults, every_min=60)
    # A tick carries the wall clock, which the undisturbed run could not repeat.
    server = serving(folder, "--config", config, tick_s=10**6)
    sender = _Sender(server.url, records, random.Random(rng.random()))
    with server, sender:
        for number in range(faults):
            sender.allow(len(records) * (number + 1) // faults)
            sender.wait_until(len(records) * (number + rng.uniform(0.1, 0.6)) / faults)
            time.sleep(rng.uniform(0, 0.02))
            fault = _FAULTS[number % len(_FAULTS)]
            if "full disk" in fault:
                _fill_disk(server, rng.randrange(100_000))
                refused = sender.refused
                wait_for(lambda: sender.refused > refused or sender.resting, "a 503")  # noqa: B023
            if "kill" in fault:
                server.kill()
            elif fault == "terminate":
                server.stop()
            else:
                _fill_disk(server, resource.RLIM_INFINITY)
            server.start()
            report["faults"] += 1
        sender.wait_until(len(records))

    with closing(sqlite3.connect(folder / "data" / "smc.sqlite")) as db:
        kept = {payload for (payload,) in db.execute("SELECT payload FROM messages")}
    report["lost"] += len(sender.acknowledged - kept)
    with Folder(folder / "data") as data:
        Engine(data, config).tick(
            from_datetime(datetime.fromisoformat(records[-1]["time"]))
        )  # as `replay` ends
    _compare(folder, records, report)


class _Sender(threading.Thread):
    """Posts the records in order and in messages of any size, each until it is acknowledged."""

    def __init__(self, url, records, rng):
        super().__init__(daemon=True)
        self._url, self._records, self._rng = url, records, rng
        self._sent = self._allowed = self.refused = 0
        self._ended, self._progress = threading.Event(), threading.Condition()
        self.acknowledged = set()

    def __enter__(self):
        self.start()

    def __exit__(self, *_):
        self._ended.set()

    @property
    def resting(self):
        return self._sent >= self._allowed

    def allow(self, records):
        self._allowed = records

    def wait_until(self, records):
        """Returns at once, so that the fault comes while messages are still under way."""
        with self._progress:
            if not self._progress.wait_for(lambda: self._sent >= records, 400):
                raise TimeoutError("`serve` acknowledges nothing")

    def run(self):
        while not self._ended.is_set():
            chunk = self._records[self._sent : min(self._sent + self._rng.choice((1, 3, 20)), self._allowed)]
            body = json.dumps(chunk).encode()
            with suppress(urllib3.exceptions.HTTPError):
                if chunk and post(self._url, body).status == 200:
                    self.acknowledged.add(body)
                    with self._progress:
                        self._sent += len(chunk)
                        self._progress.notify()
                    continue
                self.refused += bool(chunk)
            self._ended.wait(0.05)


def _disturb_replay(folder, faults, rng, report):
    """Each fault stops a `replay` part of the way through, and the same command is then given again."""
    records, config = _simulate(folder, rng, days=7, every_min=5)
    arguments = ["replay", folder / "records.jsonl", "--config", config, "--data", folder / "data"]
    replay, journal = Process(folder / "replay", [*COMMAND, *arguments]), folder / "data" / "smc.sqlite-wal"

    def written_since(moment_ns):
        with suppress(FileNotFoundError):
            return (status := journal.stat()).st_mtime_ns > moment_ns and status.st_size > 500_000

    for number in range(min(faults, 2)):
        started_ns = time.time_ns()
        try:
            replay.start()
            wait_for(lambda: written_since(started_ns) or not replay.running(), "a write", 400)  # noqa: B023
            if number % 2:
                _fill_disk(replay, rng.randrange(500_000))
                wait_for(lambda: not replay.running(), "`replay` to give up")
            else:
                time.sleep(rng.uniform(0, 0.1))
        finally:
            replay.kill()
        # One that had ended by then was not disturbed.
        report["faults"] += "duplicates" not in replay.log.read_text()
    command(*arguments)
    _compare(folder, records, report)


def _simulate(folder, rng, *, days, every_min):
    folder.mkdir(parents=True)
    farm = SimulatedFarm(rng.randrange(1000), 8, _START, bands=30, every_min=every_min)
    records = as_records(farm.advance(_START + days * DAY))
    write_lines(folder / "records.jsonl", records)
    (config := folder / "farm.toml").write_text(farm.toml)
    return records, config


def _fill_disk(process, free_bytes):
    with suppress(psutil.NoSuchProcess):
        if running := process.running():
            running.rlimit(resource.RLIMIT_FSIZE, (free_bytes, resource.RLIM_INFINITY))


def _compare(folder, records, report):
    command("replay", folder / "records.jsonl", "--config", folder / "farm.toml", "--data", folder / "calm")
    lost, wrong = differences(folder / "data", folder / "calm")
    report.update(records=len(records), lost=len(lost), wrong=len(wrong))
    for row in [*lost[:3], *wrong[:3]]:
        print(f"{folder}: {row}", file=sys.stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        outcome = run(Path(scratch), faults=int(sys.argv[1]), seed=int(sys.argv[2]))
    print(json.dumps(outcome))
    sys.exit(any(outcome[name] for name in ("lost", "wrong", "stalls")))
