"""From a drying field to the people who are to be told."""

import json

from deploy.local import servers
from deploy.local.process import get, wait_for
from smc_stream.times import HOUR, now
from tests.http_stub import HttpStub
from tests.system.farms import reading, send

ROUTES = """
route: {receiver: grower, group_by: ['...'], group_wait: 0s, group_interval: 1s}
receivers: [{name: grower, webhook_configs: [{url: '%s', send_resolved: true}]}]
"""


def test_a_dry_field_reaches_both_receivers_whatever_is_down(stack, tmp_path):
    start = now() // HOUR * HOUR - 60 * HOUR
    drying = [reading(hour, 27 - hour / 4, start=start, field="north") for hour in range(48)]
    watered = [reading(hour, 29 - hour / 50, start=start, field="north") for hour in range(48, 60)]
    (config := tmp_path / "farm.toml").write_text("[fields.north]\ndry_below_pct = 20\n")

    def told_by_alertmanager():
        alerts = [alert for body in grower.bodies() for alert in body["alerts"]]
        return [alert["status"] for alert in alerts if alert["labels"]["alertname"] == "dry"]

    def open_in_alertmanager():
        return [a for a in json.loads(get(f"{manager.url}/api/v2/alerts")) if a["labels"]["kind"] == "dry"]

    with HttpStub() as grower, HttpStub(lambda _: 503) as hook:
        (tmp_path / "routes.yml").write_text(ROUTES % grower.url)
        with servers.alertmanager(tmp_path / "alertmanager", tmp_path / "routes.yml") as manager:
            stack.service("ingest", "--config", str(config))
            notifier = stack.service("notifier", alertmanager_url=manager.url, webhook_url=hook.url)
            stack.start("ingest", "stream", "notifier")  # no writer: alerts do not depend on InfluxDB
            send(stack, drying)
            wait_for(lambda: told_by_alertmanager() == ["firing"])
            [alert] = open_in_alertmanager()
            assert alert["labels"]["field"] == "north"
            assert "north" in alert["annotations"]["summary"]

            # Alertmanager forgets, stream makes the alert a second time, and no record comes.
            for process in (manager, notifier, stack.services["stream"]):
                process.kill()
            stack.start("stream", "notifier")
            manager.start().wait_ready()
            assert wait_for(open_in_alertmanager)[0]["labels"] == alert["labels"]

            send(stack, watered)
            wait_for(lambda: told_by_alertmanager()[-1] == "resolved")
            assert not open_in_alertmanager()

            assert hook.requests
            hook.answer = lambda _: 200
            wait_for(lambda: ("dry", "resolved") in [(body["kind"], body["state"]) for body in hook.bodies()])
    told = [(body["id"], body["state"]) for body in hook.bodies() if body["kind"] == "dry"]
    assert told == [(alert["labels"]["id"], "firing"), (alert["labels"]["id"], "resolved")]
