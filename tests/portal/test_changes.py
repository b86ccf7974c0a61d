"""What an owner does in the portal, and its effect on the API."""

from datetime import timedelta

import pytest
from django.utils import timezone

from l2b import overrides
from l2b.models import Carrier, Rule
from l2b.models.audit import AuditEntry
from l2b.models.overrides import Override
from ratelimits.core import config_cache
from ratelimits.models import Plan
from ratelimits.models.requests import PartnerRequest
from tests.portal.people import Person, csv_lines, secret_in, words
from tests.support.api import Api, configure, set_limits
from webhooks.models import Channel

FORCE = {"carrier": "VJ", "action": "GET_OFFERS", "state": "CONTROL", "minutes": 10, "environment": "sandbox"}


@pytest.fixture
def hook(owner, settings):
    settings.L2B_OUTBOUND_ALLOW = ["127.0.0.1"]
    page = owner.post("add_channel", kind="webhook", target="http://127.0.0.1:9/t0ken", language="en")
    channel = Channel.objects.get()
    assert secret_in(page) == channel.secret
    return channel


def status_of(secret):
    config_cache.poll()
    return Api(secret).search().status_code


def test_a_key_is_shown_once_and_its_last_use_at_once(owner):
    secret = secret_in(owner.post("create_key", name="Shop", kind="bearer", days=30))
    assert "Expires 9 Apr 2027, 12:00 UTC just now Never" in owner.read("keys")
    assert status_of(secret) == 200
    assert "Expires 9 Apr 2027, 12:00 UTC just now just now" in owner.read("keys")
    assert secret not in owner.get("keys").text + str(dict(owner.http.session)) + str(owner.http.cookies)


def test_a_signing_key_is_no_bearer_key(owner):
    page = owner.post("create_key", kind="signing", days=0)
    assert "X-Key-Id" in words(page)
    assert status_of(secret_in(page)) == 401


def test_a_key_past_the_plans_number_is_refused_with_the_reason(owner):
    set_limits(max_keys=1)
    assert "keys that its plan allows" in words(owner.post("create_key", kind="bearer", days=0))


def test_rotation_overlaps_and_revocation_ends_a_key(api, owner, clock):
    new = secret_in(owner.post("rotate_key", api.key.public_id, hours=1))
    assert (status_of(api.secret), status_of(new)) == (200, 200)
    clock.advance(3601)
    assert (status_of(api.secret), status_of(new)) == (401, 200)
    owner.post("revoke_key", api.key.public_id)
    assert status_of(new) == 401
    assert "is revoked or has expired" in words(owner.post("rotate_key", api.key.public_id, hours=0))


def test_scopes_and_address_rules_are_shown(owner):
    set_limits(scopes=["shop"], allowed_ips=["203.0.113.0/24"])
    assert "Scopes shop Allowed addresses 203.0.113.0/24" in owner.read("keys")


def test_bookings_are_labelled_kept_apart_and_found_by_reference(api, owner):
    api.pay("VJ-first"), api.pay("VJ-second")
    assert "Live VJ Paid 10 Mar 2027, 12:00 UTC" in owner.read("bookings", reference="VJ-first")
    assert "VJ-first" not in owner.read("bookings", reference=" SECOND\0", page="nonsense")
    assert "No bookings yet" in owner.read("bookings", environment="sandbox")


def test_the_statement_is_shown_and_downloads(api, owner, clock):
    api.search(), api.search(), api.pay()
    clock.evaluate()
    assert "Searches 2 Bookings 1 Searches per booking 2 Excess searches 0" in owner.read("statement")
    assert csv_lines(owner.get("statement_file"))[1].startswith("2027-03,ACME,live,10,2,1,")
    assert "Searches 0" in owner.read("statement", month="2027-02")
    assert owner.get("statement", month="1999-01").status_code == 404


def test_a_test_notice_appears_in_the_log_and_can_be_resent(owner, hook):
    assert "Test notice" in words(owner.post("send_test", hook.pk))
    delivery = hook.deliveries.get()
    assert f'"notificationId": "{delivery.notification_id}"' in owner.read("delivery", hook.pk, delivery.pk)
    owner.post("disable_channel", hook.pk)
    assert "Enable it first" in words(owner.post("resend", hook.pk, delivery.pk))
    owner.post("enable_channel", hook.pk)
    assert "Waiting" in words(owner.post("resend", hook.pk, delivery.pk))


def test_a_channels_credentials_are_not_shown_again(owner, hook):
    pages = owner.get("channels").text + owner.get("channel", hook.pk).text
    assert "t0ken" not in pages
    assert hook.secret not in pages


def test_a_channel_is_edited_given_a_new_secret_and_removed(owner, hook):
    owner.post("edit_channel", hook.pk, language="zh-hans", events=["l2b.state_changed"])
    new = secret_in(owner.post("rotate_secret", hook.pk))
    assert Channel.objects.values_list("language", "events", "secret", "previous_secret").get() == (
        "zh-hans",
        ["l2b.state_changed"],
        new,
        hook.secret,
    )
    assert "Nobody is told yet" in words(owner.post("remove_channel", hook.pk))


def test_a_bad_target_is_refused_beside_its_field(owner):
    page = owner.post("add_channel", kind="webhook", target="not a url", language="en")
    assert "starts with https://" in page.context["form"].errors["target"][0]


def test_an_email_channel_waits_for_confirmation(owner):
    assert "Not confirmed" in words(
        owner.post("add_channel", kind="email", target="a@acme.example", language="en")
    )
    channel = Channel.objects.get()
    owner.post("send_confirmation", channel.pk)
    assert channel.deliveries.count() == 2


def test_a_new_client_asks_to_go_live_and_ops_are_told(api):
    configure('[[client]]\ncode = "NEW"\nname = "New Tours"')
    ops = Channel.objects.create(kind="email", target="ops@example.com")
    owner = Person("dev@new.example", "NEW")
    assert owner.http.get("/portal/clients/NEW/").url == "/portal/clients/NEW/sandbox/"
    assert "Go liveReady Open" in words(owner.post("go_live", environment="sandbox", message="Ready"))
    assert "already open" in words(owner.post("go_live", environment="sandbox"))
    assert ops.deliveries.get().title == "NEW has a request"
    PartnerRequest.objects.get().approve(plan=Plan.objects.get(name="standard"), answer="Welcome", by="ann")
    assert "Approved Welcome" in owner.read("requests")
    assert status_of(secret_in(owner.post("create_key", kind="bearer", days=0))) == 200


def test_a_higher_cap_is_asked_for_and_reaches_the_card(owner):
    assert "above the present one, 500" in words(owner.post("raise_cap", cap=500))
    assert "less than or equal to" in words(owner.post("raise_cap", cap=10**12))
    owner.post("raise_cap", cap=900)
    PartnerRequest.objects.get().approve(cap=800)
    assert "Cap raised to 800" in owner.read("requests")
    assert "Cap per booking 800" in owner.read("overview")


def test_a_fresh_install_offers_the_test_suppliers_carriers_for_rehearsal(owner):
    Rule.objects.all().delete()
    Carrier.objects.all().delete()
    Carrier.objects.create(code="EK", name="Emirates")
    form = owner.get("start_rehearsal", environment="sandbox").context["form"]
    assert [code for code, _ in form.fields["carrier"].choices] == ["VJ", "5J", "AK", "EK"]
    assert "AK GET_OFFERS is in CONTROL" in words(owner.post("start_rehearsal", **FORCE | {"carrier": "AK"}))


def test_the_audit_log_names_who_made_each_change_in_the_portal(api, owner, viewer):
    AuditEntry.objects.all().delete()
    owner.post("revoke_key", api.key.public_id)
    owner.post("add_channel", kind="email", target="alerts@acme.example", language="en")
    owner.post("start_rehearsal", **FORCE)
    owner.post("raise_cap", cap=900)
    owner.post("invite", email="new@acme.example", role="viewer")
    owner.post("remove_member", viewer.membership.pk)
    entries = AuditEntry.objects.order_by("pk")
    changed = ["apikey", "channel", "override", "partnerrequest", "invitation", "membership"]
    assert [entry.model.partition(".")[2] for entry in entries] == changed
    assert set(entries.values_list("who", "through")) == {("owner@acme.example", "portal")}


def test_a_rehearsal_does_not_reveal_a_shadow_rule(owner):
    configure('[[rule]]\nenvironment = "sandbox"\nmode = "shadow"\nlimit = 37\nbase_orders = 2')
    owner.post("start_rehearsal", **FORCE)
    assert "37 limit" not in owner.read("dimension", "VJ", "GET_OFFERS", environment="sandbox")


def test_a_rehearsal_needs_no_rule_and_can_be_ended(owner):
    assert "VJ GET_OFFERS CONTROL 10 Mar 2027, 12:10 UTC" in words(owner.post("start_rehearsal", **FORCE))
    assert "set by hand" in owner.read("dimension", "VJ", "GET_OFFERS", environment="sandbox")
    assert "GET_OFFERS" not in owner.read("dimensions")
    owner.post("end_rehearsal", Override.objects.get().pk, environment="sandbox")
    assert "is in CONTROL" not in owner.read("overview", environment="sandbox")


@pytest.mark.parametrize(
    "wrong", [{"environment": "live"}, {"state": "NORMAL"}, {"minutes": 121}, {"carrier": "XX"}]
)
def test_a_rehearsal_is_only_a_short_warning_or_control_in_the_sandbox(owner, wrong):
    owner.post("start_rehearsal", **FORCE | wrong)
    assert not Override.objects.exists()


def test_a_partner_can_neither_end_nor_replace_nor_read_what_ops_forced(owner):
    sandbox, later = owner.client.accounts.get(environment="sandbox"), timezone.now() + timedelta(hours=1)
    force = overrides.force_state(sandbox, "VJ", "GET_OFFERS", "CONTROL", later, "Suspected scraping")
    assert owner.post("end_rehearsal", force.pk, environment="sandbox").status_code == 404
    assert "Choose another" in words(owner.post("start_rehearsal", **FORCE))
    assert "scraping" not in owner.read("dimension", "VJ", "GET_OFFERS", environment="sandbox")
    assert overrides.forces(sandbox).get() == force
