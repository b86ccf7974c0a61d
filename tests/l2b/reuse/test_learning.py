"""Lifetimes that follow the prices, and `observe`'s forecast of them."""

import random
import time

import pytest

from l2b.gate import observing
from l2b.models.reuse import Kind, ReuseDay, ReusedRoute
from l2b.policy import lifetimes
from tests.l2b.reuse.conftest import serial, set_route, shop

PRICED = {"price": "offers[*].price", "stale_percent": 5}


def play(api, airline, clock, evaluations):
    """SGN's price never changes, and HAN's does every 20 s. Returns each call's market and answer."""
    draw, answers = random.Random(1), []
    airline.price = lambda request: int(time.time() // 20) if request["from"] == "HAN" else 100
    for _ in range(evaluations):
        for _ in range(20):
            clock.advance(draw.uniform(5, 20))
            market = draw.choice(["SGN", "HAN"])
            answers.append((market, shop(api, date="2027-03-12", **{"from": market})))
            if draw.random() < 0.3:
                observing.searches.flush()
        clock.evaluate()
    return answers


def totals(kind=Kind.ROUTE):
    return {each.name: (each.answers, each.reused) for each in ReuseDay.objects.filter(kind=kind)}


def test_on_saves_what_observe_forecast_and_only_where_prices_last(api, airline, clock, redis):
    set_route(reuse="observe", **PRICED)
    assert not any("Age" in answer for _, answer in play(api, airline, clock, 8))
    assert set(redis.hvals("l2b:{reuse}:shadows:bodies")) == {b""}
    assert not redis.keys("l2b:{reuse}:results:*")
    forecast = totals(Kind.MARKET)

    ReuseDay.objects.all().delete()
    ReusedRoute.objects.all().delete()
    redis.delete(*redis.scan_iter("l2b:{reuse}:*"))
    set_route(reuse="on", **PRICED)
    reused = [market for market, answer in play(api, airline, clock, 8) if "Age" in answer]
    assert totals(Kind.MARKET) == forecast
    assert totals()[""] == totals(Kind.CARRIER)["VJ"] == (160, len(reused))
    assert forecast["SGN"][1] == reused.count("SGN") > 3 * reused.count("HAN")
    route, band = ReusedRoute.objects.get(name="POST /shop"), lifetimes.band_of(2)
    assert route.lifetime("SGN", band).at_most > 10 * route.lifetime("HAN", band).at_most


@pytest.mark.parametrize("price", ["offers[*].price", "offers[*].no_such_field", "offers[*].[cost]"])
def test_it_starts_cautious_and_stays_so_if_it_finds_no_price(api, clock, price):
    set_route(price=price)
    serial(api)
    clock.advance(18)
    assert serial(api) == 1
    for _ in range(12):
        clock.evaluate()
        serial(api)
    clock.advance(30)
    assert ("Age" in shop(api)) == (price == "offers[*].price")


def test_observe_says_why_results_could_not_be_kept(api, airline, clock):
    set_route(reuse="observe")
    for airline.headers in ([("Set-Cookie", "a=1")], [("Cache-Control", "no-store")], [], []):
        shop(api, **{"from": "A\0B"})
    clock.evaluate()
    assert totals(Kind.OBSTACLE) == {"Set-Cookie": (1, 0), "no-store": (1, 0)}
    assert totals() == {"": (4, 1)}


def test_refreshes_that_partners_ask_for_do_not_lengthen_lifetimes(api, clock):
    set_route(**PRICED)
    for _ in range(6):
        for _ in range(10):
            clock.advance(20)
            shop(api, headers={"Cache-Control": "no-cache"})
        clock.evaluate()
    assert ReusedRoute.objects.get().model.budget < 0.1
