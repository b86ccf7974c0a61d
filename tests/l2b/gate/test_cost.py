"""What a call may cost, in round trips and queries."""

import pytest
from django.db.backends.utils import CursorWrapper

from ratelimits.core.redis.nodes import Link
from tests.support.spying import count_calls


@pytest.mark.parametrize(
    ("call", "round_trips"),
    [
        (lambda api: api.offers(), 1),
        (lambda api: api.search(), 1),
        (lambda api: api.search(fail=1), 2),
        (lambda api: api.verify("VJ-known"), 2),
        (lambda api: api.verify("VJ-new"), 2),
    ],
    ids=["carrier in the body", "search", "search given back", "known token", "new token"],
)
def test_a_normal_call_runs_no_sql(api, clock, monkeypatch, call, round_trips):
    api.search(fail=1)  # so that Redis knows each script
    api.offers()
    api.verify("VJ-known")
    clock.evaluate()
    trips, statements = (
        count_calls(monkeypatch, Link, "converse"),
        count_calls(monkeypatch, CursorWrapper, "execute"),
    )
    assert call(api).status_code == 200
    assert (len(trips), statements) == (round_trips, [])
