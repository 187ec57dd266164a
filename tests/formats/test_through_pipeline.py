"""What the readers mark, the pipeline must act on."""

from smc_stream.pipeline import Pipeline
from tests.formats.helpers import NOON, chirpstack, record, routed


def readings(*documents):
    results = Pipeline().step(routed(*documents))
    return [row for row in results["readings"].to_pylist() if row["origin"] != "filled"], results


def test_a_probes_sentinel_is_flagged_and_its_other_values_are_used():
    (row,), _ = readings(chirpstack({"water_SOIL": "23.45 %", "temp_SOIL": "327.67"}))
    assert (row["moisture_pct"], row["clean_pct"], row["flags"]) == (23.45, 23.45, "soil_temp_c:sentinel")


def test_a_frame_sent_twice_counts_once_and_a_rejoin_starts_again():
    sent = [(NOON, 104), ("2026-05-01T12:00:48Z", 104), ("2026-05-01T13:00:00Z", 0)]
    rows, results = readings(*(chirpstack({"rain_mm": 2}, time, time, fCnt=frame) for time, frame in sent))
    assert ([row["counted_rain_mm"] for row in rows], results.duplicates) == ([2, 2], 1)


def test_wild_times_leave_the_next_reading_alone():
    times = [f"2026-05-01T{hour}:00:00Z" for hour in (10, 11, 12)]
    device = "A840410000000007"
    rows, results = readings(
        chirpstack({"moisture_pct": 20}, "2099-01-01T00:00:00Z", times[0], fCnt=1),
        chirpstack({"moisture_pct": 20}, "1980-01-06T00:00:00Z", times[1], fCnt=2),
        record(device=device, time="2099-01-01T00:00:00Z", moisture_pct=20),
        record(device=device, time=times[2], moisture_pct=20),
    )
    assert [("time" in row["flags"], row["origin"]) for row in rows] == [(True, "live")] * 2 + [
        (False, "live")
    ]
    assert (len(results["readings"]), results["rejects"]["cause"].to_pylist()) == (3, ["future_time"])
