"""InfluxDB 2.x and 3, which Debian does not ship, as their manuals describe them."""

import json

import pyarrow as pa
import pytest

from smc_stream.sinks.influx import Influx, Unavailable
from tests.http_stub import HttpStub

LINES = pa.array([f"readings v={value} {value}\n" for value in range(9)])


def written(server):
    return {line for r in server.accepted if r.path.startswith("/write") for line in r.body.splitlines()}


@pytest.mark.parametrize("status", [400, 422])
def test_only_the_refused_lines_are_left_out(status):
    def answer(request):
        return (status, {}, b'{"message": "no"}') if b"v=3" in request.body or b"v=8" in request.body else 204

    with HttpStub(answer) as server:
        refusals = Influx(server.url, token="t0ken").write(LINES)
    assert refusals == [(3, f"{status} no"), (8, f"{status} no")]
    assert len(written(server)) == 7
    assert server.accepted[0].headers["Authorization"] == "Token t0ken"


def test_a_request_that_is_too_large_is_halved():
    with HttpStub(lambda request: 413 if len(request.body) > 40 else 204) as server:
        assert Influx(server.url).write(LINES) == []
    assert len(written(server)) == 9


@pytest.mark.parametrize("status", [400, 401, 403, 429, 500, 503])
def test_a_server_that_refuses_everything_costs_no_line(status):
    with (
        HttpStub(lambda _: (status, {"Retry-After": 7}, b"")) as server,
        pytest.raises(Unavailable) as caught,
    ):
        Influx(server.url).write(LINES)
    assert caught.value.retry_after_s == 7


@pytest.mark.parametrize("missing", [(200, {}, b'{"buckets": []}'), (404, {}, b'{"code": "not found"}')])
def test_a_missing_bucket_is_created(missing):
    answers = {
        "/ping": (204, {"X-Influxdb-Version": "v2.7.11"}, b""),
        "/api/v2/buckets?name=smc": missing,
        "/api/v2/orgs?org=farm": (200, {}, b'{"orgs": [{"id": "0a"}]}'),
        "/api/v2/buckets": 201,
    }
    with HttpStub(lambda request: answers[request.path]) as server:
        Influx(server.url, org="farm").prepare()
    assert json.loads(server.accepted[-1].body) == {"orgID": "0a", "name": "smc", "retentionRules": []}
