import json
import time
from decimal import Decimal

import pytest
from django.urls import reverse

from l2b.evaluation import contracts
from l2b.models import Carrier
from l2b.models.carriers import CarrierRatio
from l2b.models.counts import CarrierDay
from ratelimits.models import Account
from tests.support.api import configure
from webhooks.models import Channel, Delivery

DAY = 86_400


@pytest.fixture
def carrier(api):
    configure('[[carrier]]\ncode = "VJ"\ncontract_limit = 10\ncontract_days = 2')
    return Carrier.objects.get(code="VJ")


def told():
    notices = Delivery.objects.filter(type="l2b.attention_needed").order_by("pk")
    return [json.loads(delivery.body)["data"]["title"] for delivery in notices]


def test_clients_are_ranked_by_their_share_of_the_excess(api, past, carrier, admin_client, clock):
    clock.evaluate()
    for client, calls, orders in (("BIG", 1000, 200), ("IDLE", 30, 0), ("GREEDY", 100, 1)):
        account = past.account(client)
        past.calls(account, calls - 5, rejected=7)
        past.calls(account, 5, action="GET_SEAT")
        past.orders(account, orders)
    past.calls(api.account, 999, carrier="5J")
    past.calls(api.account, 999, at=time.time() - 2 * DAY)
    past.calls(Account.objects.get(client__code="ACME", environment="sandbox"), 999)
    page = admin_client.get(reverse("admin:l2b_carrierratio_change", args=[carrier.pk]))
    assert [
        (share.client, share.standing.looks, share.standing.orders, share.excess, share.percent_of_excess)
        for share in page.context["shares"]
    ] == [("GREEDY", 100, 1, 90, 75), ("IDLE", 30, 0, 30, 25), ("BIG", 1000, 200, 0, 0)]
    assert page.context["outlook"].standing.ratio == Decimal(1130) / 201
    assert "56.22%" in page.text


def test_ops_are_told_once_at_80_and_once_at_100_percent(api, past, carrier, clock):
    Channel.objects.create(kind="webhook", target="https://ops.example/hook")
    past.orders(api.account, 10)
    counts = []
    for calls in (79, 1, 19, 1, 0):
        past.calls(api.account, calls)
        clock.evaluate()
        counts.append(len(told()))
    assert counts == [0, 1, 1, 2, 2]
    assert told() == [f"VJ has reached {percent}% of its contracted limit" for percent in (80, 100)]


@pytest.mark.parametrize(("orders_in_the_lull", "notices"), [(1, 1), (10, 2)])
def test_a_threshold_is_announced_again_only_after_a_real_fall(
    api, past, carrier, clock, orders_in_the_lull, notices
):
    Channel.objects.create(kind="webhook", target="https://ops.example/hook")
    for calls, orders in ((1000, 100), (0, orders_in_the_lull), (100, 0)):
        past.calls(api.account, calls)
        past.orders(api.account, orders)
        clock.evaluate()
    assert len(told()) == notices


def test_real_calls_reach_the_totals_and_old_days_are_dropped(api, carrier, clock):
    api.verify()
    api.verify(fail=202)
    clock.evaluate(2)
    assert CarrierRatio.objects.get(carrier=carrier).requests == 1
    contracts.review(time.time() + 40 * DAY)
    assert (CarrierRatio.objects.get(carrier=carrier).requests, CarrierDay.objects.count()) == (0, 0)
