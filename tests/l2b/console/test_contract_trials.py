import pytest

from l2b.evaluation import looks
from l2b.evaluation.trials import contracts
from l2b.models import Carrier
from l2b.models.contracts import AirlineCount, Episode
from l2b.policy import rehearsal
from tests.l2b.console.test_pages import url, words
from tests.l2b.test_admin import form_values
from webhooks.models import Delivery


@pytest.fixture
def attempt(past, admin_client):
    """GOOD has made 50 looks for each order, every day for a month."""
    carrier = past.contract(limit=100)
    past.days(past.account("GOOD"), range(30), 1000, orders=20)

    def attempt(days=7, **changes):
        values = form_values(admin_client.get(url("carrier_change", carrier.pk)))
        return admin_client.post(url("carrier_try", carrier.pk), values | changes | {"days": days})

    return attempt


@pytest.mark.parametrize("effort", [1, rehearsal.EFFORT // 10])
@pytest.mark.parametrize("period", ["rolling", "month"])
def test_only_the_robot_is_shed_and_the_contract_holds(attempt, past, period, effort, monkeypatch):
    monkeypatch.setattr(rehearsal, "EFFORT", effort)
    past.days(past.account("ROBOT"), range(6), 20_000)
    page = attempt(contract_period=period)
    trial = page.context["trial"]
    assert [row.client for row in trial.rows] == ["ROBOT"]
    assert 55 < trial.standing.usage_percent <= 100 < trial.really.usage_percent
    assert "Orders lost 0.0" in words(page)
    assert "reacts later than L2B would" in words(page)


def test_the_forms_values_are_tried_and_nothing_is_saved(attempt, past):
    past.days(past.account("ROBOT"), range(6), 20_000)
    assert "Nobody would have been warned" in words(attempt(contract_limit=5000))
    assert attempt(days=1).context["trial"].rows
    assert Carrier.objects.values_list("contract_limit", "contract_mode").get(code="VJ") == (100, "observe")
    assert (Episode.objects.count(), Delivery.objects.count()) == (0, 0)


def test_a_shed_search_loses_its_share_of_the_clients_orders(attempt, past):
    past.days(past.account("POOR"), range(6), 20_000, orders=10)
    (row,) = attempt().context["trial"].rows
    assert row.percent_shed > 50
    assert row.course.orders_lost == pytest.approx(60 * row.percent_shed / 100)


def test_searches_that_were_refused_are_asked_again_and_bring_no_orders(attempt, past):
    past.days(past.account("POOR"), range(6), 1000, orders=1, rejected=600, degraded=400)
    trial = attempt(contract_limit=5000).context["trial"]
    assert (trial.standing.looks - trial.really.looks, trial.standing.orders) == (6000, trial.really.orders)


def test_the_airlines_own_figures_take_up_room(attempt):
    looks.enter(AirlineCount(carrier=Carrier.objects.get(code="VJ"), looks=45_000))
    trial = attempt().context["trial"]
    assert trial.standing.looks == trial.really.looks == 45_000


def test_past_the_most_clients_the_smallest_still_count(attempt, past, monkeypatch):
    monkeypatch.setattr(contracts, "MOST_CLIENTS", 1)
    for client in ("SMALL", "TINY"):
        past.days(past.account(client), [1], 100)
    page = attempt()
    assert "The 2 smallest clients count in the totals" in words(page)
    assert page.context["trial"].standing.looks == 30_200


def test_a_carrier_with_no_history_says_so(past, admin_client):
    carrier = past.contract("ZZ", limit=5)
    values = form_values(admin_client.get(url("carrier_change", carrier.pk))) | {"days": 30}
    assert "No search on ZZ is on record" in admin_client.post(url("carrier_try", carrier.pk), values).text
