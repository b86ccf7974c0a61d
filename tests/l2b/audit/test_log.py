import getpass
import sys

import pytest
from asgiref.sync import async_to_sync
from django.contrib import admin
from django.db import connection
from django.utils import timezone

from l2b.audit import tracked
from l2b.gateway.models import Upstream
from l2b.models import Booking, Carrier, Rule
from l2b.models.audit import AuditEntry
from l2b.transfer.config.sections import SECTIONS
from portal.models import Invitation, Membership
from ratelimits.issuing import issue_key, rotate_key
from ratelimits.models import Account, ApiKey, Client
from ratelimits.models.requests import PartnerRequest
from tests.l2b.test_admin import form_values, url
from tests.support.api import configure, l2b, set_rule
from webhooks.models import Channel


@pytest.mark.parametrize(
    ("command", "through"),
    [
        ("/bin/l2b apply secret.toml", "l2b apply"),
        ("manage.py l2b control off", "l2b control"),
        ("manage.py shell -c secret", "manage.py shell"),
        ("/lib/celery/__main__.py --broker=secret worker", "celery"),
    ],
)
def test_a_command_is_logged_with_its_user_and_both_values(logged, monkeypatch, command, through):
    monkeypatch.setattr(sys, "argv", command.split())
    set_rule(limit=62.5)
    assert logged("who", "through", "action", "subject", "old", "new") == [
        (getpass.getuser(), through, "changed", "live VJ VERIFY", {"limit": 80}, {"limit": 62.5})
    ]


def test_references_are_logged_by_name_and_a_dry_run_not_at_all(logged):
    change = '[[client]]\ncode = "ACME"\nlive = { plan = "sandbox" }'
    configure(change, dry_run=True)
    assert logged() == []
    configure(change)
    assert logged() == [("changed", "ACME live", {"plan": "standard"}, {"plan": "sandbox"})]


def test_a_bulk_action_in_the_admin_names_its_user_whatever_the_name(admin_client, admin_user, logged):
    admin_user.username = "o'neil */ 100%s 名"
    admin_user.save()
    rule = Rule.objects.get(action="VERIFY")
    chosen = {"action": "delete_selected", "_selected_action": rule.pk, "post": "yes"}
    admin_client.post(url(Rule, "changelist"), chosen)
    ((who, through, action, old),) = logged("who", "through", "action", "old")
    assert (who, through, action) == (admin_user.username, "admin", "deleted")
    assert (old["carrier"], old["limit"]) == ("VJ", 80)
    Carrier.objects.update(name="")
    assert set(logged("who")) == {(getpass.getuser(),)}


def test_the_user_is_named_under_asgi(async_client, admin_user, logged):
    async_client.force_login(admin_user)
    empty = form_values(async_to_sync(async_client.get)(url(Carrier, "add")))
    async_to_sync(async_client.post)(url(Carrier, "add"), empty | {"code": "NO"})
    assert logged("who", "through", "subject") == [("admin", "admin", "NO")]


def test_plain_sql_is_logged(logged):
    with connection.cursor() as cursor:
        cursor.execute("update l2b_carrier set name = 'x' where code = 'VJ'")
    assert logged("through", "new") == [("SQL", {"name": "x"})]


def test_no_secret_is_logged_plain_hashed_or_encrypted(logged):
    configure('[[upstream]]\nname = "supplier"\nlive_headers = { a = "s3cr3t" }')
    assert [new for *_, new in logged()] == [{"live_headers": "(hidden)"}]
    key, secret = issue_key(Account.objects.get(environment="live"), signing=True)
    digest = key.digest
    rotate_key(key)
    Channel.objects.create(
        kind="dingtalk", target="https://example.com/?access_token=s3cr3t", secret="s3cr3t"
    )
    Channel.objects.all().delete()
    entries = logged()
    assert (entries[1][1], entries[1][3]["digest"]) == (f"ACME live {key.public_id}", "(hidden)")
    assert not [text for text in (secret, digest, key.digest, "s3cr3t", "gAAAA") if text in str(entries)]


def test_saving_a_row_does_not_log_its_untouched_secrets(logged, admin_client):
    Upstream.objects.update(live_headers={"a": "b"})
    logged()
    page = url(Upstream, "change", Upstream.objects.get().pk)
    admin_client.post(page, form_values(admin_client.get(page)) | {"live_headers": "", "timeout_seconds": 9})
    assert [new for *_, new in logged()] == [{"timeout_seconds": 9}]
    Upstream.objects.update(live_headers={"a": "c"})
    assert [new for *_, new in logged()] == [{"live_headers": "(hidden)"}]


def test_traffic_and_a_failing_channel_log_nothing(api, clock, logged):
    logged()
    api.verify()
    api.pay()
    clock.evaluate()
    channel = Channel.objects.create(kind="email", target="ops@example.com")
    assert logged("action", "subject") == [("created", "live email")]
    Channel.objects.filter(pk=channel.pk).update(failures=3, last_error="No.", busy_until=timezone.now())
    assert logged() == []


def test_memberships_revocations_and_voids_are_logged(api, logged, admin_client, admin_user):
    api.pay()
    logged()
    Membership.objects.create(user=admin_user, client=Client.objects.get())
    ApiKey.objects.revoke()
    admin_client.post(
        url(Booking, "changelist"), {"action": "void", "_selected_action": Booking.objects.get().pk}
    )
    assert logged("action", "subject") == [
        ("created", "ACME admin"),
        ("changed", f"ACME live {api.key}"),
        ("voided", "ACME live VJ-order"),
    ]


def test_a_request_is_logged_with_what_its_approval_changed(logged):
    account = Account.objects.get(environment="live")
    PartnerRequest.objects.submit(account, "raise_cap", cap=900).approve()
    assert logged("action", "subject") == [
        ("created", "ACME live raise_cap"),
        ("changed", "ACME live"),
        ("changed", "ACME live raise_cap"),
    ]


def test_an_override_is_logged_when_it_starts_and_when_it_ends(logged):
    l2b("control", "off")
    l2b("control", "on")
    assert logged("action", "subject") == [("created", "control_off"), ("changed", "control_off")]


def test_whatever_ops_can_add_or_apply_is_tracked(rf, admin_user):
    request = rf.get("/")
    request.user = admin_user
    addable = {
        model._meta.concrete_model
        for model, model_admin in admin.site._registry.items()
        if model._meta.app_label.startswith("l2b") and model_admin.has_add_permission(request)
    }
    assert (addable | {section.model for section in SECTIONS}) - tracked.installed().keys() == {Booking}


def test_the_pages_show_values_as_text(admin_client, logged):
    Carrier.objects.filter(code="VJ").update(name="<b>x</b>")
    for page in url(AuditEntry, "changelist"), url(AuditEntry, "change", AuditEntry.objects.get().pk):
        text = admin_client.get(page).text
        assert "VietJet Air" in text
        assert "&lt;b&gt;x" in text


def test_an_invitation_is_logged_without_its_token(admin_client, logged):
    form = {"client": Client.objects.get().pk, "email": "new@example.com", "role": "owner"}
    admin_client.post(url(Invitation, "add"), form)
    ((subject, new),) = logged("subject", "new")
    assert (subject, new["digest"]) == ("ACME new@example.com", "(hidden)")
