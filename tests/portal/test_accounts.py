import re

import pytest
from axes.models import AccessLog
from django.contrib.auth import get_user_model
from django.core.management import CommandError
from django.test import Client as Http
from django.utils import timezone

from l2b import tasks
from portal.models import Membership
from tests.portal.people import PASSWORD, Person, secret_in, words
from tests.support.api import configure, l2b

NEW = {"new_password1": "a new long password", "new_password2": "a new long password"}
NO_MAIL = "webhooks.no_mail.EmailBackend"


def log_in(name, password=PASSWORD, path="/portal/login/", **meta):
    return Http().post(path, {"username": name, "password": password}, **meta).status_code


def invite(owner, email, role="viewer"):
    return secret_in(owner.post("invite", email=email, role=role))


def test_logging_in_leads_to_the_live_card_however_the_address_is_capitalised(owner, client):
    page = client.post(
        "/portal/login/", {"username": " Owner@Acme.example", "password": PASSWORD}, follow=True
    )
    assert page.redirect_chain[-1][0] == "/portal/clients/ACME/live/"


def test_logging_in_or_out_never_leads_to_another_site(owner, client):
    credentials = {"username": "owner@acme.example", "password": PASSWORD}
    assert client.post("/portal/login/?next=//elsewhere.example/", credentials).url == "/portal/"
    assert client.post("/portal/logout/", {"next": "https://elsewhere.example/"}).url == "/portal/login/"


def test_expired_invitations_and_old_logins_are_pruned(owner, clock):
    invite(owner, "old@acme.example"), log_in("owner@acme.example")
    clock.advance(36 * 86400)
    owner.http.force_login(owner.user)
    invite(owner, "new@acme.example")
    tasks.prune.apply()
    assert [invitation.email for invitation in owner.client.invitations.all()] == ["new@acme.example"]
    assert [login.attempt_time for login in AccessLog.objects.all()] == [timezone.now()]


def test_someone_in_no_client_is_told_so(admin_client):
    assert "You do not belong to a client yet" in words(admin_client.get("/portal/"))


@pytest.mark.parametrize("path", ["/portal/login/", "/admin/login/"])
def test_guessing_locks_the_name_at_that_address_only_and_for_a_while(admin_user, clock, settings, path):
    settings.L2B_TRUSTED_PROXIES = ["127.0.0.1"]
    stranger, home = ({"path": path, "HTTP_X_FORWARDED_FOR": at} for at in ("203.0.113.9", "198.51.100.1"))
    assert [log_in("admin", "wrong", **stranger) for _ in range(5)] == [200, 200, 200, 200, 429]
    assert log_in("admin", "password", **stranger) == 429
    assert log_in("admin", "password", **home) == 302
    clock.advance(15 * 60 + 1)
    assert log_in("admin", "password", **stranger) == 302


def test_neither_capitals_nor_a_neighbouring_ipv6_address_buy_more_guesses(owner):
    names = ["owner@acme.example", "Owner@acme.example", "OWNER@acme.example", "owner@ACME.example"] * 2
    tries = [log_in(name, "wrong", REMOTE_ADDR=f"2001:db8::{n}") for n, name in enumerate(names[:5], 1)]
    assert tries[-1] == 429


def test_a_forwarded_address_that_makes_no_sense_does_not_break_logins(owner, settings):
    settings.L2B_TRUSTED_PROXIES = ["127.0.0.1"]
    assert log_in("owner@acme.example", "wrong", HTTP_X_FORWARDED_FOR="unknown") == 200
    assert log_in("owner@acme.example", HTTP_X_FORWARDED_FOR="unknown") == 302


def test_ops_invite_the_first_owner_with_no_mail_set_up(api, admin_client, client, settings):
    settings.EMAIL_BACKEND = NO_MAIL
    invitation = {"client": api.account.client_id, "email": "First@Acme.example", "role": "owner"}
    page = admin_client.post("/admin/l2b_portal/invitation/add/", invitation)
    assert "No mail was sent" in page.text
    link = secret_in(page)
    assert "too common" in words(client.post(link, dict.fromkeys(NEW, "password")))
    assert "Look-to-book" in words(client.post(link, NEW, follow=True))
    assert Membership.objects.get(user__username="first@acme.example").role == "owner"
    assert Http().get(link).status_code == 404


def test_an_invitation_is_mailed_with_the_public_address(owner, mailoutbox, settings):
    settings.L2B_PUBLIC_URL = "https://api.example.com"
    link = invite(owner, "new@acme.example")
    assert link.startswith("https://api.example.com/portal/join/")
    assert mailoutbox[0].to == ["new@acme.example"]
    assert link in mailoutbox[0].body


def test_an_invitation_never_sets_the_password_of_an_existing_login(owner, client):
    configure('[[client]]\ncode = "OTHER"\nname = "Other Tours"')
    other = Person("dev@other.example", "OTHER")
    link = invite(owner, "DEV@other.example")
    assert client.post(link, NEW).url.startswith("/portal/login/")
    assert owner.http.post(link, NEW).status_code == 403
    assert log_in("dev@other.example") == 302
    other.http.post(link)
    roles = other.user.l2b_memberships.values_list("client__code", "role")
    assert dict(roles) == {"OTHER": "owner", "ACME": "viewer"}


def test_an_invitation_stops_working_when_replaced_withdrawn_or_old(owner, client, clock):
    replaced, old = invite(owner, "a@acme.example"), invite(owner, "a@acme.example")
    withdrawn = invite(owner, "b@acme.example")
    owner.post("withdraw_invitation", owner.client.invitations.get(email="b@acme.example").pk)
    assert [client.get(link).status_code for link in (replaced, withdrawn, old)] == [404, 404, 200]
    clock.advance(7 * 86400)
    assert client.get(old).status_code == 404


@pytest.mark.parametrize("change", ["remove_member", "change_role"])
def test_a_former_owner_cannot_return_by_a_link_they_kept(owner, client, change):
    second = Person("second@acme.example")
    link = invite(second, "back-door@acme.example", role="owner")
    owner.post(change, second.membership.pk, role="viewer")
    assert client.post(link, NEW).status_code == 404
    assert second.get("create_key").status_code in (403, 404)


def test_invitations_are_limited_and_members_need_none(owner, mailoutbox):
    assert "a member already" in words(owner.post("invite", email="owner@acme.example", role="viewer"))
    pages = [owner.post("invite", email="victim@example.com", role="viewer") for _ in range(31)]
    assert "too many invitations" in words(pages[-1])
    assert len(mailoutbox) == 30


def test_the_last_owner_can_neither_leave_nor_step_down(owner, viewer):
    for change in ("remove_member", "change_role"):
        assert "needs an owner" in words(owner.post(change, owner.membership.pk, role="viewer"))
    owner.post("change_role", viewer.membership.pk, role="owner")
    assert "You do not belong" in words(owner.post("remove_member", owner.membership.pk))


def test_a_forgotten_password_is_reset_once_by_one_mail(owner, client, mailoutbox, settings):
    settings.L2B_PUBLIC_URL = "https://api.example.com"
    pages = [
        words(client.post("/portal/password/forgot/", {"email": email}, follow=True))
        for email in ("owner@acme.example", "owner@acme.example", "nobody@acme.example")
    ]
    assert len(set(pages)) == 1
    (mail,) = mailoutbox
    link = re.search(r"https://api.example.com(/\S+)", mail.body)[1]
    client.post(client.get(link).url, NEW)
    assert log_in("owner@acme.example", NEW["new_password1"]) == 302
    assert "It was used or has expired. Ask for a new link" in words(Http().get(link))
    assert owner.get("overview").status_code == 302


@pytest.mark.parametrize(("name", "value"), [("EMAIL_BACKEND", NO_MAIL), ("ALLOWED_HOSTS", ["*"])])
def test_no_reset_is_offered_without_mail_or_a_trusted_host(owner, client, mailoutbox, settings, name, value):
    setattr(settings, name, value)
    page = client.post("/portal/password/forgot/", {"email": "owner@acme.example"})
    assert "Ask your account manager" in words(page)
    assert mailoutbox == []


def test_a_member_changes_their_password(owner):
    page = owner.http.post("/portal/password/", NEW | {"old_password": PASSWORD}, follow=True)
    assert "Your password is changed" in words(page)
    assert log_in("owner@acme.example", NEW["new_password1"]) == 302


def test_the_command_makes_the_first_admin_and_resets_it_only_when_told():
    first = l2b("admin", "ops").strip()
    assert log_in("ops", first, "/admin/login/") == 302
    with pytest.raises(CommandError, match="add --reset"):
        l2b("admin", "ops")
    second = l2b("admin", "ops", "--reset").strip()
    assert [log_in("ops", password, "/admin/login/") for password in (first, second)] == [200, 302]


@pytest.mark.parametrize("arguments", [["owner@acme.example"], ["owner@acme.example", "--reset"], ["a b"]])
def test_the_command_neither_promotes_a_partner_nor_takes_a_bad_name(owner, arguments):
    with pytest.raises(CommandError):
        l2b("admin", *arguments)
    assert not get_user_model().objects.filter(is_staff=True).exists()
