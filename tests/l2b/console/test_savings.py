import pytest
from django.contrib.admin.utils import quote
from django.contrib.auth.models import Permission
from django.core.management import CommandError
from django.urls import reverse
from django.utils import timezone

from l2b.gateway.models import Route
from l2b.models.audit import AuditEntry
from l2b.models.reuse import ReuseDay, ReusedRoute
from ratelimits.core import config_cache
from ratelimits.core.redis import background_redis
from tests.l2b.monitoring.scraping import TOKEN, Scrape
from tests.portal.people import Person, words
from tests.support.api import Api, add_routes, l2b
from tests.support.faults import redis_paused

NAME, MARKUP = "POST /search.do", "<img src=x>"
SAVINGS = reverse("admin:l2b_reusedroute_changelist")
PURGE = reverse("admin:l2b_reusedroute_purge")


def page_of(name=NAME):
    return reverse("admin:l2b_reusedroute_change", args=[quote(name)])


def switch():
    return reverse("admin:l2b_reusedroute_on", args=[Route.objects.get(path="/search.do").pk])


def press(client, url, **fields):
    return words(client.post(url, fields | {"next": SAVINGS}, follow=True))


def repeat(api, clock, times, **body):
    for _ in range(times):
        clock.advance(0.1)
        api.search(**body)


def test_ops_see_what_reuse_would_do_switch_it_on_and_see_what_it_did(
    api, past, clock, admin_client, client, settings
):
    def metric(name, mode):
        settings.L2B_METRICS_TOKEN = TOKEN
        scrape = Scrape(client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}))
        return (
            scrape(f"l2b_reuse_{name}", route=NAME, mode=mode)
            if f"l2b_reuse_{name}" in scrape.names
            else None
        )

    def schema():
        return api.http.get("/v1/schema").json()["components"]["responses"]

    assert "No search was reused or observed" in words(admin_client.get(SAVINGS))
    past.contract("VJ", limit=4, price=2)
    past.contract("5J", limit=8, price=1, currency="EUR", period="month")
    add_routes({"path": "/search.do", "reuse": "observe"})
    repeat(api, clock, 9, fromCity=MARKUP)
    api.search(fail=1)
    clock.evaluate()
    partner = Person("viewer@acme.example")
    page = words(admin_client.get(SAVINGS))
    assert "Calls it would save 8 80.0% of 10 searches" in page
    assert "Fees it would avoid 1.00 EUR 10.00 USD" in page  # only the excess had a fee
    assert "Stale answers Unknown" in page
    assert "1 (10%) because the search failed" in page
    assert "It has no price" in page
    assert "What reuse has saved" not in page
    assert "Reused answers" not in partner.read("overview")
    assert "Cache-Status" not in str(schema())

    assert "Reuse is on for POST /search.do" in press(admin_client, switch())
    page = press(admin_client, switch())
    assert "was on already" in page
    assert "Switch reuse on" not in page
    (entry,) = AuditEntry.objects.filter(model="l2b_gateway.route", through="admin")
    assert (entry.who, entry.old, entry.new) == ("admin", {"reuse": "observe"}, {"reuse": "on"})

    config_cache.poll()
    repeat(api, clock, 4, fromCity=MARKUP)
    repeat(Api.for_client(past.account("OTHER").client.code), clock, 2, fromCity="HAN")
    clock.evaluate()
    page = words(admin_client.get(SAVINGS))
    assert "Calls saved 4 66.6% of 6 searches" in page
    assert "375.0% 275.0% as it stands 4 only since 10 Mar 22.00 USD 14.00 USD 8.00 USD" in page
    assert "What switching on would do" not in page
    real, observed = admin_client.get(page_of()), admin_client.get(page_of(), {"figures": "observed"})
    assert f"{MARKUP.upper()} 4 3 75.0% unknown" in words(real)
    assert "<IMG" not in real.text
    assert "VJ 9 8 88.8% unknown" in words(observed)
    assert "Reused 3 Of searches with reuse on 4 Share 75%" in partner.read("overview")
    assert "Cache-Status" in str(schema())
    assert [metric("reused", "on"), metric("reused", "observe"), metric("stale", "on")] == [4, 8, None]

    # A contract forgets the days before its period, and the metrics those before today.
    past.contract("VJ", days=1)
    clock.advance(86_400)
    assert [each.carrier.code for each in admin_client.get(page_of()).context["each"].effects] == ["5J"]
    assert metric("answers", "on") == 0


def test_a_price_gives_staleness_and_lifetimes_on_any_operation_or_marked_view(api, clock, admin_client):
    shared = {"method": "*", "path": "/search.do/v_2", "when": "body.date", "summary": "Dated"}
    terms = {"search": True, "reuse": "observe", "price": "serial", "departure": "body.date"}
    add_routes(shared | terms | {"market": "body.to"})
    for wait in (0.1, 0.1, 0.1, 1000):
        clock.advance(wait)
        api.post(shared["path"], {"date": "2027-03-15", "to": "HAN"})
    clock.evaluate()
    name = ReusedRoute.objects.get().name
    page = words(admin_client.get(page_of(name), {"q": "ha\0", "days": "x", "page": "x"}))
    assert "* /search.do/v_2 (Dated)" in page
    assert "Answers it would make stale 50% seen in live prices, and over the target of 2%" in page
    assert "3 to 7 days:" in page
    assert "HAN 4 2 50.0% 50%" in page
    assert "Switch reuse on" in page
    assert "It has no price" not in page

    for price in ("", "serial"):
        Route.objects.filter(summary="Dated").update(price=price)
    AuditEntry.objects.update(at=timezone.now())  # PostgreSQL has its own clock
    assert "has had a price only since 10 Mar" in words(admin_client.get(SAVINGS))

    Route.objects.filter(summary="Dated").delete()  # as for a marked view
    ReuseDay.objects.filter(kind="market").update(name="")
    page = admin_client.get(page_of(name), {"days": 30})
    assert "All others 4 2" in words(page)
    assert "To switch a marked view on" in words(page)
    assert "Switch reuse on" not in words(page)


def test_purges_drop_only_what_is_named_and_mistakes_and_outages_are_told(
    api, upstream, clock, admin_client, private_servers, monkeypatch
):
    def live_calls():
        clock.advance(1)
        before = len(upstream.received)
        api.search(toCity="HAN"), api.search(toCity="DAD")
        return len(upstream.received) - before

    add_routes({"path": "/search.do", "reuse": "on"})
    assert live_calls() == 2
    clock.evaluate()
    mistakes = [{"market": " "}, {"carrier": "zz"}, {"route": "/nope"}, {"market": "\0"}]
    told = ["Name a route", "no carrier ZZ", "no route /nope", "Null characters"]
    for fields, words_told in zip(mistakes, told, strict=True):
        assert words_told in press(admin_client, PURGE, **fields)
    with pytest.raises(CommandError, match="Name a route"):
        l2b("purge")
    assert live_calls() == 0
    assert "Purged 1 result for route POST" in press(admin_client, PURGE, route=NAME, market="sgn-han")
    assert "Purged 0 results" in press(admin_client, PURGE, route=NAME, market="sgn-han")
    assert live_calls() == 1
    assert l2b("purge", "--route", "/search.do", "--carrier", "vj").startswith("Purged 2 results")
    assert live_calls() == 2

    monkeypatch.setattr(background_redis, "timeout", 0.2)
    background_redis.disconnect()
    with redis_paused(private_servers):
        assert "Purge again once it is back" in press(admin_client, PURGE, carrier="VJ")
    background_redis.disconnect()
    purges = AuditEntry.objects.filter(action="purged").order_by("pk")
    assert [entry.new["results"] for entry in purges] == [1, 0, 2]
    assert (purges[0].who, purges[0].subject) == ("admin", "route POST /search.do, market SGN-HAN")


def test_each_part_needs_its_permission(api, past, clock, client, admin_client, django_user_model):
    past.contract(limit=1, price=1)
    add_routes({"path": "/search.do", "reuse": "observe"})
    repeat(api, clock, 3)
    clock.evaluate()
    client.force_login(user := django_user_model.objects.create(username="staff", is_staff=True))
    assert [client.get(url).status_code for url in (SAVINGS, page_of())] == [403, 403]
    user.user_permissions.add(Permission.objects.get(codename="view_reusedroute"))
    page = words(client.get(SAVINGS))
    assert "Calls it would save 2" in page
    assert not any(part in page for part in ("USD", "each contract", "Switch reuse on", "Purge"))
    assert [client.post(url, {"carrier": "VJ"}).status_code for url in (switch(), PURGE)] == [403, 403]
    assert [admin_client.get(url).status_code for url in (switch(), PURGE)] == [405, 405]

    add_routes({"path": "/search.do", "reuse": "off"})
    assert "no longer observed" in press(admin_client, switch())
    assert Route.objects.get(path="/search.do").reuse == "off"
