import signal

from deploy.local.process import get, wait_for
from smc_stream.times import DAY, HOUR, now
from tests.chaos import embedded as chaos
from tests.embedded_host import post, reading, rows, run, serving


def test_records_rejects_a_new_device_and_repairs_while_it_runs(tmp_path):
    data, config, start = tmp_path / "data", tmp_path / "farm.toml", now() - DAY
    config.write_text("[fields.north]\n")
    with serving(tmp_path, "--config", config) as server:
        receipt = post(server.url, [reading(start + HOUR), reading(start) | {"time": "noon"}]).json()
        assert (receipt["records"], receipt["rejected"]) == (1, 1)
        assert receipt["rejects"][0]["cause"] == "bad_time"
        assert [row["field"] for row in rows(data, "readings")] == ["probe"]
        assert b"Simulated" not in get(server.url)
        assert b"smc_records_total 1" in get(f"{server.url}/metrics")

        config.write_text('[devices.probe]\nfield = "north"\n')
        post(server.url, reading(start + 2 * HOUR))
        assert len(rows(data, "readings", field="north")) == 1
        assert "2 records" in run("recompute", "north", "--data", data)
        assert len(rows(data, "readings", field="north")) == 2
        assert "Still rejected: 1" in run("rejects", "--retry", "--data", data, "--config", config)

        (other := tmp_path / "other.toml").touch()
        assert "is running with" in run("recompute", "north", "--data", data, "--config", other, status=1)
        config.write_text("[devices.probe]\nfeld = 1\n")
        assert "feld" in run("recompute", "north", "--data", data, status=1)
        assert server.stop() == 0
    assert server.url in server.log.read_text()


def test_the_demo_is_labelled_tells_nobody_and_leaves_nothing(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    demo = serving(tmp_path, command="demo", webhook_url="this would be refused if it were read")
    demo.environment["TMPDIR"] = str(scratch)
    with demo:
        assert b"Simulated farm" in get(demo.url)
        [data] = scratch.iterdir()
        assert rows(data, "readings", until=now() - 40 * DAY)
        assert rows(data, "readings", since=now() - 2 * HOUR)
        demo.signal(signal.SIGINT)
        wait_for(lambda: not demo.running())
        assert demo.stop() == 0
    assert demo.url in demo.log.read_text()
    assert list(scratch.iterdir()) == []


def test_kills_and_a_full_disk_lose_and_change_nothing(tmp_path):
    report = chaos.run(tmp_path, faults=6, seed=0)
    assert report.pop("records") > 10_000
    assert report == {"faults": 6, "lost": 0, "wrong": 0, "stalls": 0}
