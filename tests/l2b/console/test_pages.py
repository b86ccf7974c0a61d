import uuid
from datetime import timedelta

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import path, reverse
from django.utils import timezone
from django.utils.html import strip_tags

from l2b import overrides
from l2b.admin import pages
from l2b.counting import unrecognised
from l2b.models import BookingAttempt, Carrier, Dimension, Rule
from l2b.models.overrides import Override
from ratelimits.core.redis import background_redis
from ratelimits.models import Client, Plan
from ratelimits.models.idempotency import IdempotencyRecord
from ratelimits.models.requests import PartnerRequest
from tests.l2b.console.test_trials import FORM
from tests.support.api import configure, set_rule
from tests.support.faults import redis_paused
from webhooks.models import Channel

QUERIES = {
    "dashboard": 32,
    "dimensions": 8,
    "dimension": 10,
    "snapshots": 7,
    "snapshot search": 8,
    "carriers": 5,
    "carrier": 12,
    "overrides": 5,
    "rules": 6,
    "which": 11,
    "try": 20,
}


def url(name, *args):
    return reverse(f"admin:l2b_{name}", args=args)


def words(response):
    return " ".join(strip_tags(response.text).split())


def exempt(account):
    expiry = timezone.now() + timedelta(days=1)
    return overrides.start(
        Override(kind="exempt", account=account, reason="<b>Launch</b>", expires_at=expiry)
    )


def ask_to_go_live(code):
    sandbox = Client.objects.create(code=code, name=code).accounts.get()
    return PartnerRequest.objects.submit(sandbox, "go_live", message="<script>alert(1)</script>")


def grow(past, clock, names):
    """Some of everything that the console lists."""
    for name in names:
        account = past.account(name)
        configure(f'[[carrier]]\ncode = "{name}"\ncontract_limit = 5')
        configure(f'[[rule]]\nclient = "{name}"\nlimit = 10\nbase_orders = 1')
        for action, calls in (("VERIFY", 50), ("GET_SEAT", 18), ("ORDER", 1)):
            past.calls(account, calls, action=action)
        past.orders(account, 1)
        exempt(account)
        ask_to_go_live(f"NEW-{name}")
        PartnerRequest.objects.submit(account, "raise_cap", cap=900)
        Channel.objects.create(
            client=account.client, kind="email", target="a@b.example", failing_since=timezone.now()
        )
    clock.evaluate(4)


def test_each_page_has_a_fixed_number_of_queries(past, clock, admin_client):
    def queries():
        dimension, carrier = Dimension.objects.earliest("pk"), Carrier.objects.get(code="VJ")
        addresses = {
            "dashboard": reverse("admin:index"),
            "dimensions": url("dimension_changelist"),
            "dimension": url("dimension_change", dimension.pk),
            "snapshots": url("snapshot_changelist"),
            "snapshot search": url("snapshot_changelist") + "?q=vj&kind=transition",
            "carriers": url("carrierratio_changelist"),
            "carrier": url("carrierratio_change", carrier.pk),
            "overrides": url("override_changelist"),
            "rules": url("rule_changelist"),
            "which": url("rule_which") + "?environment=live&client=a1&carrier=VJ&action=VERIFY",
            "try": url("rule_try", Rule.objects.get(client__code="A1").pk),
        }
        counts = {}
        for name, address in addresses.items():
            with CaptureQueriesContext(connection) as captured:
                form = FORM | {"client": dimension.account.client_id}
                page = admin_client.post(address, form) if name == "try" else admin_client.get(address)
            assert page.status_code == 200
            counts[name] = len(captured)
        return counts

    grow(past, clock, ["A1"])
    few = queries()
    grow(past, clock, ["B1", "B2", "B3"])
    assert queries() == few
    assert few == QUERIES


class TestDashboard:
    def test_it_is_the_front_page_and_shows_what_needs_ops(self, api, past, clock, admin_client):
        set_rule(limit=10)
        past.calls(api.account, 50, degraded=7, rejected=5)
        past.calls(api.account, 340, action="GET_SEAT")
        past.calls(api.account, 197, carrier="5J")
        past.calls(api.account, 199, carrier="")
        for carrier in ("VJ", "5J"):
            past.calls(api.account, 900, carrier, "SEARCH", rejected=100)
        api.offers("ZZ")
        api.offers("5J")
        api.post("/verify2.do", {})
        unrecognised.unknown_carriers.flush()
        unrecognised.unlisted_paths.flush()
        now = timezone.now()
        BookingAttempt.objects.create(id=uuid.uuid4(), account=api.account, started_at=now, answer_due=now)
        IdempotencyRecord.objects.create(account=api.account, key="k", answer_due=now)
        Channel.objects.create(
            kind="webhook", target="https://x.example", failing_since=now, last_error="HTTP 500"
        )
        exempt(past.account("BETA"))
        ask_to_go_live("NEW")
        clock.evaluate(4)
        clock.advance(12)
        page = admin_client.get("/admin/")
        for expected in (
            "In CONTROL 1 1 enforced",
            "In WARNING 1 1 client",
            "Live calls saved 12",
            "Calls with no carrier 25.0%",
            "Evaluation lag 12 s",
            "ACME VJ VERIFY CONTROL 250.0% 25 / 10 Enforce",
            "ACME 5J VERIFY NORMAL 49.2%",
            "Payments with an unknown outcome",
            "Idempotent calls with an unknown outcome",
            "webhook of ops (live): HTTP 500",
            "Unknown carrier codes ZZ",
            "/verify2.do",
            "NEW asks to go live",
            "Exempt from control: BETA (live)",
        ):
            assert expected in words(page)
        assert "<script>alert" not in page.text
        assert "<b>Launch" not in page.text

    def test_it_says_when_evaluation_has_stalled(self, api, clock, admin_client):
        clock.evaluate()
        assert "has stalled" not in admin_client.get("/admin/").text
        clock.advance(961)
        assert "has stalled" in admin_client.get("/admin/").text

    def test_requests_are_decided_in_a_click(self, configured, admin_client):
        first, second = ask_to_go_live("ONE"), ask_to_go_live("TWO")

        def decide(asked, **form):
            return words(admin_client.post(url("dashboard_decide", asked.pk), form, follow=True))

        assert "Choose the plan" in decide(first, decision="approve")
        assert "Approved." in decide(first, decision="approve", plan=Plan.objects.get(name="standard").pk)
        assert "Declined." in decide(second, decision="decline", next="https://elsewhere.example/")
        assert "already declined" in decide(second, decision="approve")
        assert [client.live_approved for client in Client.objects.filter(code__in=["ONE", "TWO"])] == [
            True,
            False,
        ]

    def test_it_works_as_a_page_of_its_own_without_the_gateways_admin(self, api, admin_client, settings):
        site = admin.AdminSite()
        for model, model_admin in admin.site._registry.items():
            if model._meta.app_label != "l2b_gateway":
                site.register(model, type(model_admin))
        settings.ROOT_URLCONF = (path("staff/", site.urls),)
        assert "In CONTROL" not in admin_client.get("/staff/").text
        assert "In CONTROL" in admin_client.get("/staff/l2b/dashboard/").text


class TestPermissions:
    @pytest.fixture
    def staff(self, client, django_user_model, past, clock):
        grow(past, clock, ["A1"])
        user = django_user_model.objects.create(username="support", is_staff=True)
        client.force_login(user)
        return user

    def test_staff_without_any_see_nothing(self, staff, client):
        assert "A1" not in words(client.get("/admin/"))
        for page in (
            url("dashboard_changelist"),
            url("rule_which"),
            url("dimension_change", Dimension.objects.first().pk),
            url("carrierratio_change", Carrier.objects.first().pk),
        ):
            assert client.get(page).status_code == 403

    def test_those_who_only_view_can_change_nothing(self, staff, client):
        staff.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
        page = words(client.get("/admin/"))
        assert "NEW-A1 asks to go live" in page
        assert not any(button in page for button in ("Approve", "End now", "Switch all control off"))
        for address in (
            url("dashboard_decide", PartnerRequest.objects.first().pk),
            url("override_end", Override.objects.get().pk),
            url("override_add"),
            url("rule_try"),
        ):
            assert client.post(address, {"decision": "decline"}).status_code == 403


def test_which_rule_wins_lists_the_losers_and_the_overrides(api, admin_client):
    configure('[[rule]]\nclient = "ACME"\nlimit = 5\nbase_orders = 1\nmode = "shadow"')
    exempt(api.account)
    asked = {"environment": "live", "client": " acme ", "carrier": "VJ", "action": "VERIFY"}
    page = admin_client.get(url("rule_which"), asked)
    assert [rule.limit for rule in page.context["precedence"].rules] == [80, 200, 5]
    assert "the mode in effect is observe" in words(page)
    assert "No rule matches" in admin_client.get(url("rule_which"), asked | {"environment": "sandbox"}).text
    assert "There is no client “X”" in admin_client.get(url("rule_which"), asked | {"client": "X"}).text


def test_snapshots_are_found_by_client_and_carrier_and_never_counted_in_full(
    past, clock, admin_client, monkeypatch
):
    grow(past, clock, ["A1", "B1"])

    def found(**query):
        return admin_client.get(url("snapshot_changelist"), query).context["cl"].result_count

    assert (found(q="a1 vj", kind="transition"), found(q="nobody"), found()) == (3, 0, 18)
    assert found(dimension__id__exact=Dimension.objects.filter(action="VERIFY").first().pk) == 4
    monkeypatch.setattr(pages, "MOST_LISTED", 5)
    assert found() == 5


def test_an_override_form_names_what_is_missing(api, admin_client):
    page = admin_client.post(url("override_add"), {"kind": "force", "carrier": "zz", "reason": "Why"})
    assert set(page.context["adminform"].form.errors) == {
        "account",
        "carrier",
        "action",
        "state",
        "expires_at",
    }


def test_a_dimensions_chart_ends_at_its_present_usage(past, api, clock, admin_client):
    for _ in range(2):
        past.calls(api.account, 16)
        clock.evaluate()
    page = admin_client.get(reverse("admin:l2b_dimension_change", args=[Dimension.objects.get().pk]))
    assert page.context["line"].peak == 20


def test_the_dashboard_does_not_wait_for_a_hanging_redis(api, admin_client, private_servers, monkeypatch):
    monkeypatch.setattr(
        background_redis, "exchange", lambda commands: pytest.fail("It would wait for ten seconds.")
    )
    with redis_paused(private_servers):
        assert admin_client.get(reverse("admin:index")).status_code == 200
