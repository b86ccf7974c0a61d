import re
from functools import partial

import pytest
from django.conf import settings as site_settings

from l2b.models import Booking
from l2b.site import servers
from ratelimits.core.redis import request_redis
from tests.l2b.monitoring.scraping import TOKEN, Scrape
from tests.support.api import ROOT, add_routes, configure, statuses
from tests.support.faults import postgres_read_only, postgres_stopped, redis_paused, tables_locked
from tests.support.gateway import GatewayClient


@pytest.fixture
def scrape(settings, client):
    settings.L2B_METRICS_TOKEN = TOKEN
    return lambda: Scrape(client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}))


def test_metrics_are_off_without_a_token(client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Bearer é", TOKEN])
def test_metrics_need_the_token(scrape, client, header):
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_requests_are_counted_and_timed_by_route_status_and_state(api, scrape, client):
    before = scrape()
    api.offers(), api.offers(), GatewayClient().post("/getOffers.do"), api.usage()
    after = scrape()

    def rise(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert rise("l2b_requests_total", route="/getOffers.do", status="200", state="NORMAL") == 2
    assert rise("l2b_requests_total", route="/getOffers.do", status="401") == 1
    assert rise("l2b_requests_total", route="/v1/usage") == 1
    assert rise("l2b_request_duration_seconds_count", route="/getOffers.do") == 3
    assert rise("l2b_requests_without_redis_total") == 0


def test_callers_cannot_make_new_series(api, scrape):
    configure('[[route]]\nmethod = "GET"\npath = "/orders/{id}"\nupstream = "supplier"')

    def series_after_calling(number):
        for prefix in ("", "/orders", "/admin", "/portal", "/static", "/v1/ops"):
            api.http.get(f"{prefix}/{number}?page={number}")
        api.http.generic(f"METHOD{number}", "/search.do")
        scrape()
        return {(sample.name, *sample.labels.values()) for sample in scrape().samples}

    assert series_after_calling(1) == series_after_calling(2)
    assert scrape()("l2b_requests_total", route="/orders/{id}") == 2


def test_a_paused_redis_shows_while_requests_pass(api, scrape, private_servers, client):
    before = scrape()
    with redis_paused(private_servers):
        assert statuses([api.offers(), api.offers(), client.get("/readyz")]) == [200, 200, 200]
        during = scrape()
    assert (before("l2b_redis_up"), during("l2b_redis_up"), scrape()("l2b_redis_up")) == (1, 0, 1)
    assert during("l2b_requests_without_redis_total") - before("l2b_requests_without_redis_total") == 2


def test_a_stopped_redis_shows_on_an_idle_node(api, scrape, private_servers):
    _, redis = private_servers
    redis.stop()
    try:
        during = scrape()
        assert api.offers().status_code == 200
    finally:
        redis.start()
        redis.wait_until(lambda: servers.redis_answers(site_settings.L2B_DATA))
        request_redis.probe()
    assert (during("l2b_redis_up"), during("l2b_postgres_up")) == (0, 1)
    assert scrape()("l2b_requests_without_redis_total") == during("l2b_requests_without_redis_total") + 1


def test_a_stopped_postgres_shows_with_the_bookings_that_wait(api, scrape, private_servers, client):
    with postgres_stopped(private_servers):
        assert statuses([api.pay(), client.get("/readyz"), client.get("/healthz")]) == [200, 200, 200]
        during = scrape()
    assert (during("l2b_postgres_up"), during("l2b_redis_up")) == (0, 1)
    assert during("l2b_ledger_backlog") > 0
    assert "l2b_evaluation_stalled" not in during.names


@pytest.mark.parametrize(
    "fault", [postgres_read_only, partial(tables_locked, Booking)], ids=["read-only", "locked"]
)
def test_a_postgres_that_would_not_take_a_payment_shows_before_one_is_made(scrape, fault):
    with fault():
        during = scrape()
    assert (during("l2b_postgres_up"), scrape()("l2b_postgres_up")) == (0, 1)


def test_a_site_without_clients_has_not_stalled(scrape):
    assert scrape()("l2b_evaluation_stalled") == 0


def test_evaluation_has_stalled_once_decisions_are_too_old_to_act_on(api, clock, scrape):
    api.verify()
    api.offers()
    clock.evaluate()
    assert scrape()("l2b_evaluation_stalled") == 0
    clock.advance(seconds=3 * 300 + 61)
    assert scrape()("l2b_evaluation_stalled") == 1
    clock.evaluate()
    assert scrape()("l2b_evaluation_stalled") == 0


def test_each_contract_has_gauges_and_no_other_carrier_does(api, clock, scrape):
    configure('carrier = [{ code = "VJ", contract_limit = 2, contract_price = 0.5 }]')
    for carrier in ["VJ"] * 5 + ["5J"]:
        api.offers(carrier)
    clock.evaluate()
    samples = [sample for sample in scrape().samples if sample.name.startswith("l2b_contract_")]
    figures = {sample.name.removeprefix("l2b_contract_"): sample.value for sample in samples}
    assert figures.pop("forecast_percent") > 250
    assert figures == {
        "looks": 5,
        "orders": 0,
        "ratio": 5,
        "limit": 2,
        "usage_percent": 250,
        "fee": 1.5,
        "enforced": 0,
        "monthly": 0,
        "beyond_control": 0,
    }
    assert {label for sample in samples for label in sample.labels.values()} == {"VJ", "USD"}


@pytest.mark.parametrize("file", ["deploy/alerts.yaml", "docs/monitoring.md"])
def test_every_metric_that_is_named_exists(api, clock, scrape, file):
    configure('carrier = [{ code = "VJ", contract_limit = 2, contract_price = 0.5 }]')
    add_routes({"path": "/search.do", "reuse": "on", "price": "serial"})
    api.offers(), api.search()
    clock.evaluate()
    named = set(re.findall(r"\bl2b_[a-z_]+", (ROOT / file).read_text()))
    assert len(named) > 5
    assert {name for name in named if scrape().names.isdisjoint({name, f"{name}_bucket"})} == set()
