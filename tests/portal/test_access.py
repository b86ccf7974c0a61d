"""Every URL, as everyone who should be kept out. A new URL joins these walks by itself."""

import re
from datetime import timedelta

import pytest
from django.apps import apps
from django.test import Client as Http
from django.urls import reverse
from django.utils import timezone

from l2b import overrides
from portal import urls
from portal.models import Invitation, Membership
from portal.views.base import Action, Change, ClientView
from portal.views.rehearsal import REASON
from ratelimits.models import Client
from tests.portal.people import Person, words
from tests.support.api import Api, configure
from webhooks import channels

OTHER = '[[client]]\ncode = "OTHER"\nname = "Other Tours"\nlive_approved = true\nlive = { plan = "standard" }'
OWN_IDS = {"key", "channel", "delivery", "force", "invitation", "member"}


@pytest.fixture
def parts(owner, clock, settings):
    """Something of ACME's, in the sandbox, for every part of a URL."""
    settings.L2B_OUTBOUND_ALLOW = ["127.0.0.1"]
    configure(OTHER)
    sandbox = Api.for_client("ACME", "sandbox")
    later = timezone.now() + timedelta(hours=1)
    channel = channels.add_channel(owner.client, "sandbox", "webhook", "http://127.0.0.1:9/")
    invitation = Invitation.objects.create(client=owner.client, email="new@acme.example", expires_at=later)
    return {
        "carrier": "VJ",
        "action": "VERIFY",
        "key": sandbox.key.public_id,
        "channel": channel.pk,
        "delivery": channels.send_test(channel).pk,
        "force": overrides.force_state(sandbox.account, "VJ", "VERIFY", "CONTROL", later, REASON).pk,
        "invitation": invitation.pk,
        "member": owner.membership.pk,
        "operation": "orderFlight",
    }


def walk(parts, client="ACME", environment="sandbox"):
    """Each URL of an account, with its view and the names of its parts."""
    for pattern in urls.of_an_account:
        own = {name: parts[name] for name in pattern.pattern.converters}
        url = reverse(
            f"l2b_portal:{pattern.name}", kwargs={"client": client, "environment": environment} | own
        )
        yield url, pattern.callback.view_class, own.keys()


def everything():
    models = (model for model in apps.get_models() if model._meta.app_label.startswith("l2b"))
    return {model: list(model._base_manager.order_by("pk").values_list()) for model in models}


def answers(http, url):
    return http.get(url).status_code, http.post(url).status_code


def test_every_page_of_an_account_goes_through_the_tenant_check():
    assert all(issubclass(pattern.callback.view_class, ClientView) for pattern in urls.of_an_account)


def test_an_owner_can_open_every_page_and_each_has_the_policy(parts, owner):
    before = everything()
    for url, view, _ in walk(parts):
        response = owner.http.get(url)
        assert response.status_code == (302 if issubclass(view, Action) else 200), url
        assert response["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
        assert "no-store" in response["Cache-Control"]
        page = response.getvalue().decode()
        assert not re.search(r"""\s(style|on\w+)=|<style|<script>|(src|href)="(https?:)?//""", page), url
    assert everything() == before


def test_an_outsider_is_sent_to_log_in(parts):
    before, outsider = everything(), Http()
    for url in ["/portal/", "/portal/password/", "/portal/clients/ACME/", *(url for url, *_ in walk(parts))]:
        assert outsider.get(url).url == outsider.post(url).url == f"/portal/login/?next={url}"
    assert everything() == before


def test_to_another_clients_owner_and_to_staff_the_client_does_not_exist(parts, admin_client):
    stranger = Person("owner@other.example", "OTHER").http
    before = everything()
    for url in ["/portal/clients/ACME/", *(url for url, *_ in walk(parts))]:
        assert answers(stranger, url) == answers(admin_client, url) == (404, 404), url
    assert words(stranger.get("/portal/clients/ACME/live/")) == words(
        stranger.get("/portal/clients/NO/live/")
    )
    assert everything() == before


def test_a_clients_things_are_not_found_under_another_client(parts):
    stranger = Person("owner@other.example", "OTHER").http
    before = everything()
    for url, _, names in walk(parts, client="OTHER"):
        if names & OWN_IDS:
            assert answers(stranger, url) == (404, 404), url
        elif b"ACME" in (page := stranger.get(url).getvalue()) or parts["key"].encode() in page:
            pytest.fail(f"{url} shows something of ACME's.")
    assert everything() == before


def test_sandbox_things_are_not_found_under_live(parts, owner):
    for url, view, names in walk(parts, environment="live"):
        if names & {"key", "channel", "force"} or view.section == "rehearsal":
            assert answers(owner.http, url) == (404, 404), url


def test_a_viewer_reads_everything_and_changes_nothing(parts, viewer):
    before = everything()
    changes = [url for url, view, _ in walk(parts) if issubclass(view, Action | Change)]
    for url, *_ in walk(parts):
        assert answers(viewer.http, url) == (403 if url in changes else 200, 403), url
        page = viewer.http.get(url).getvalue().decode()
        assert not [offered for offered in changes if f'"{offered}"' in page], url
    assert everything() == before


def test_one_person_has_a_role_in_each_client(owner):
    configure(OTHER)
    Membership.objects.create(user=owner.user, client=Client.objects.get(code="OTHER"), role="viewer")
    assert 'href="/portal/clients/OTHER/"' in owner.get("overview").text
    assert owner.http.get("/portal/clients/OTHER/live/keys/").status_code == 200
    assert owner.http.get("/portal/clients/OTHER/live/keys/new/").status_code == 403
    assert owner.get("create_key").status_code == 200


@pytest.mark.parametrize("has_middleware", [True, False])
def test_every_change_needs_the_forms_token_and_a_refusal_is_explained(
    parts, owner, settings, has_middleware
):
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if has_middleware or "Csrf" not in name]
    strict, before = Http(enforce_csrf_checks=True), everything()
    strict.force_login(owner.user)
    doors = ["login", "logout", "password", "password/forgot", "join/token"]
    for url in [*(url for url, *_ in walk(parts)), *(f"/portal/{door}/" for door in doors)]:
        response = strict.post(url)
        assert (response.status_code, "This form has expired" in response.text) == (403, True), url
    assert everything() == before

    revoke = owner.url("revoke_key", parts["key"], environment="sandbox")
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', strict.get(revoke).text)[1]
    assert strict.post(revoke, {"csrfmiddlewaretoken": token}).status_code == 302


def test_a_mistyped_address_gets_the_portals_own_page(owner):
    response = owner.http.get(owner.url("overview") + "kyes", follow=True)
    assert (response.status_code, "Back to the portal" in words(response)) == (404, True)
    for url in (owner.url("keys"), "/portal/login/"):
        assert owner.http.get(url.rstrip("/")).url == url


def test_odd_input_breaks_no_page(parts, owner):
    names = "page hours month reference name kind days target secret keyword email role cap message minutes"
    for odd in ("\0", "9" * 5000, "<b>\N{ROCKET}%s{0}"):
        values = dict.fromkeys(names.split(), odd)
        for url, view, _ in walk(parts):
            is_form = issubclass(view, Change) and view.form_class.base_fields
            response = (owner.http.post if is_form else owner.http.get)(url, values)
            assert response.status_code < 500
            assert "<b>\N{ROCKET}" not in response.getvalue().decode()


def test_static_files_on_another_host_are_allowed_and_nothing_else_is(client, settings):
    settings.STATIC_URL = "https://static.example/files/"
    assert "script-src static.example;" in client.get("/portal/login/")["Content-Security-Policy"]
