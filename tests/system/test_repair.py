from smc_stream.config import parse_farm
from smc_stream.hosts.kafka import repair
from tests.system.farms import SERVICES, reading, send

BEFORE = "[fields.probe]\ndry_below_pct = 20\n"


def test_rejects_go_through_once_the_farm_is_put_right(stack, tmp_path):
    (config := tmp_path / "farm.toml").write_text(BEFORE)
    stack.service("ingest", "--config", str(config))
    stack.start(*SERVICES)
    send(stack, [reading(0, time="2024-06-01 12:00"), b"nonsense"])
    stack.drain()
    assert [reject.message for reject in repair.read_rejects()] == [
        reading(0, time="2024-06-01 12:00"),
        b"nonsense",
    ]
    assert repair.resend(parse_farm(BEFORE)) == 0

    config.write_text(fixed := f'time_zone = "UTC"\n{BEFORE}')
    assert repair.resend(parse_farm(fixed)) == 1
    stack.drain()
    assert stack.count("readings") == 1
    assert [reject.message for reject in repair.read_rejects()] == [b"nonsense"]
