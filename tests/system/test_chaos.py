"""A short run of `make chaos`."""

from tests.chaos import faults, services
from tests.chaos.faults import of


def test_a_few_faults_under_load_do_no_harm(stack):
    some = [
        *(
            of(faults.kill, "ingest"),
            faults.switch_model,
            of(faults.freeze, "stream"),
            faults.refusing_influxdb,
        ),
        *(faults.restart_broker, faults.compact_changelog, of(faults.terminate, "writer")),
    ]
    counts = services.disturb(stack, some, 0, dict.fromkeys(faults.COPIES, 1) | {"stream": 2})
    assert counts["records"] > 1000
    assert (counts["lost"], counts["wrong"], counts["stalls"]) == (0, 0, 0)
