"""`make chaos`: both hosts under seeded faults. Writes build/chaos.json, and fails unless all went well."""

import json
import os
import shutil
import sys

import click

from deploy.local.packages import ROOT
from tests.chaos import embedded, services


@click.command()
@click.option("--faults", default=110, help="How many to give the Kafka services.")
@click.option("--embedded-faults", default=30, help="How many to give `serve`.")
@click.option("--seed", default=0)
def main(faults, embedded_faults, seed):
    for name in [name for name in os.environ if name.startswith("SMC_")]:
        del os.environ[name]  # they may point at a real installation
    folder, report = ROOT / "build" / "chaos", ROOT / "build" / "chaos.json"
    shutil.rmtree(folder, ignore_errors=True)
    report.unlink(missing_ok=True)
    hosts = {}
    for name, host, count in [("kafka", services, faults), ("embedded", embedded, embedded_faults)]:
        if count:
            (folder / name).mkdir(parents=True)
            hosts[name] = host.run(folder / name, faults=count, seed=seed)
            print(name, hosts[name], flush=True)
    keys = ("faults", "records", "lost", "wrong", "stalls")
    total = {key: sum(counts[key] for counts in hosts.values()) for key in keys}
    report.write_text(json.dumps(total, indent=2) + "\n")
    print(f"{report}: {total}; the logs are in {folder}")
    sys.exit(any(total[key] for key in ("lost", "wrong", "stalls")))


main()
