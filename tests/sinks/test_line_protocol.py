import math

from hypothesis import given
from hypothesis import strategies as st

from smc_stream.results import Results
from smc_stream.sinks.line_protocol import lines, tag_value
from tests.tables import results_of


def test_a_row_becomes_a_line_with_sorted_tags_and_without_its_nulls():
    row = {"time": 2_000_000, "field": "north 1", "depth_cm": 20.0, "horizon_h": 24, "scenario": "no_rain"}
    row |= {"valid_time": 5_000_000, "low_pct": 20.0, "high_pct": math.inf, "model": 'a "b"'}
    assert lines(results_of("forecasts", [row])).to_pylist() == [
        "forecasts,depth_cm=20,field=north\\ 1,horizon_h=24,scenario=no_rain"
        ' valid_time=5000i,low_pct=20,model="a \\"b\\"" 2000000000\n'
    ]


def test_a_line_has_a_field_whichever_are_null():
    rows = [{"time": 0, "skill": 0.5}, {"time": 0, "coverage": 0.9}]
    assert lines(results_of("skill", rows)).to_pylist() == [
        "skill empty=true,skill=0.5 0\n",
        "skill empty=true,coverage=0.9 0\n",
    ]


def test_no_results_give_no_lines():
    assert len(lines(Results())) == 0


@given(st.sets(st.text('a\\ ,="\n%5C20A', max_size=4), min_size=30))
def test_different_names_stay_different(names):
    assert len(set(map(tag_value, names))) == len(names)
