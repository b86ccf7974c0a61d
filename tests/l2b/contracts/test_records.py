import time

import pytest

from l2b.evaluation import client_records, contracts
from l2b.models import Carrier, Dimension
from l2b.policy.contracts import DAY
from tests.l2b.contracts.conftest import book, set_contract

SEARCH = {"fromCity": "HAN"}


def record_after(clock, api, days):
    clock.advance(days * DAY)
    clock.evaluate()
    client = client_records.clients([Carrier.objects.get(code="VJ")], time.time())["VJ"][api.account.pk]
    return client.looks, client.orders, client.earlier_looks, client.earlier_orders


def search(api, times):
    for _ in range(times):
        assert api.post("/search.do", SEARCH).status_code == 200


def test_a_day_that_leaves_the_record_is_remembered_once_and_fades(api, clock):
    set_contract(limit=100)
    search(api, 4)
    book(api, 2)
    assert [record_after(clock, api, days) for days in (0, 1, 1, 27)] == [(4, 2, 0, 0)] * 4
    assert record_after(clock, api, 1) == (0, 0, 4, 2)
    set_contract(limit=100, actions=["SEARCH"])
    assert record_after(clock, api, 0) == (0, 0, 4, 2)
    assert record_after(clock, api, 20) == pytest.approx((0, 0, 4 * 0.99**20, 2 * 0.99**20))


def test_a_change_to_what_is_counted_reaches_the_settled_days(api, clock):
    set_contract(limit=100, actions=["VERIFY"])
    search(api, 4)
    book(api, 1)
    assert record_after(clock, api, 0) == record_after(clock, api, 5) == (0, 1, 0, 0)
    set_contract(limit=100, actions=[])
    assert record_after(clock, api, 0) == (4, 1, 0, 0)


def test_orders_whose_looks_nobody_counted_are_not_remembered(api, clock):
    set_contract(limit=100)
    book(api, 50)
    record_after(clock, api, 1)
    search(api, 4)
    assert record_after(clock, api, 29) == (4, 0, 0, 0)
    assert record_after(clock, api, 1) == (0, 0, 4, 0)


def test_clients_are_evaluated_though_contracts_cannot_be(api, clock, monkeypatch, caplog):
    monkeypatch.setattr(contracts, "review", lambda now: 1 / 0)
    api.post("/getOffers.do", {"outboundSegments": [{"carrier": "VJ"}]})
    clock.evaluate()
    assert Dimension.objects.get().requests == 1
    assert "Clients are evaluated all the same" in caplog.text
