import os
import re
import socket
import subprocess
import sys

import django
import pytest
from aiosmtpd.smtp import AuthResult
from django.core.exceptions import ValidationError
from django.core.management import call_command

from l2b.notices import tell_ops
from portal import channel_alerts  # noqa: F401
from portal.models import Membership
from ratelimits.models import Client
from tests.support.certificates import Certificate
from tests.support.receivers import Mailbox, announce, make_channel, part
from tests.support.site import eventually, free_port
from tests.support.upstream import Reply
from webhooks import channels, outbox
from webhooks.dispatcher import deliver_due
from webhooks.events import Event
from webhooks.models import Attempt, Channel, Delivery

NEEDS_MAILERS = pytest.mark.skipif(django.VERSION < (6, 1), reason="MAILERS came with Django 6.1.")


@pytest.fixture
def acme():
    return Client.objects.create(code="ACME")


@pytest.fixture(params=["EMAIL_BACKEND", pytest.param("MAILERS", marks=NEEDS_MAILERS)])
def mail_to_port(request, loopback, settings):
    """Sets mail up in each of the ways that a host project can."""

    def set_up(port):
        if request.param == "MAILERS":
            settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": port}}}
        else:
            settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
            settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_TIMEOUT = "127.0.0.1", port, None

    return set_up


@pytest.fixture
def owner(acme, django_user_model):
    user = django_user_model.objects.create_user("owner", "owner@example.com", "a password")
    return Membership.objects.create(user=user, client=acme, role="owner")


def invite(admin_client, acme):
    invitation = {"client": acme.pk, "email": "new@example.com", "role": "viewer"}
    return admin_client.post("/admin/l2b_portal/invitation/add/", invitation)


def test_every_kind_of_mail_goes_through_the_hosts_mailer(mail_to_port, hook, owner, admin_client, client):
    with Mailbox() as box:
        mail_to_port(box.port)
        call_command("check")
        make_channel("email", "ops@example.com")
        announce()
        channels.add_channel(owner.client, "sandbox", "email", "dev@example.com")
        deliver_due()
        invite(admin_client, owner.client)
        client.post("/portal/password/forgot/", {"email": "owner@example.com"})
        assert admin_client.get("/admin/l2b_webhooks/channel/").status_code == 200
        assert sorted(letter["To"].partition("@")[0] for letter in box) == ["dev", "new", "ops", "owner"]
        hook.reply = Reply(status=410)
        channels.send_test(hook.channel("ACME"))
        deliver_due()
        eventually(lambda: [each for each in box if each["To"] == owner.user.email and "410" in part(each)])


def test_a_mail_server_that_hangs_holds_nobody(mail_to_port, owner, admin_client, client, settings):
    settings.L2B_OUTBOUND_SECONDS = 1
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mail_to_port(silent.getsockname()[1])
        make_channel("email", "ops@example.com")
        announce()
        deliver_due()
        assert "timed out" in Channel.objects.get().problem
        assert "No mail was sent" in invite(admin_client, owner.client).text
        assert client.post("/portal/password/forgot/", {"email": "owner@example.com"}).status_code == 302


@NEEDS_MAILERS
@pytest.mark.parametrize(
    ("mailers", "problem"),
    [
        ({"newsletter": {}}, "Mail is not set up"),
        ({"default": {}}, "InvalidMailer"),
        (
            {"default": {"OPTIONS": {"host": "127.0.0.1", "port": free_port(), "fail_silently": True}}},
            "sent nothing",
        ),
    ],
)
def test_a_mailer_that_cannot_send_loses_no_notice(loopback, acme, admin_client, settings, mailers, problem):
    settings.MAILERS = mailers
    make_channel("email", "ops@example.com")
    announce()
    deliver_due()
    assert problem in Channel.objects.get().problem
    assert (Delivery.objects.get().status, Channel.objects.get().failures) == ("pending", 0)
    assert "No mail was sent" in invite(admin_client, acme).text


def test_mail_has_text_and_html_and_names_stay_text(mailbox):
    make_channel("email", "ops@example.com")
    announce(title="甲\r\nBcc: thief@example.com", text="<script>&")
    deliver_due()
    (letter,) = mailbox
    assert (letter["To"], letter["Bcc"]) == ("ops@example.com", None)
    assert letter["Subject"] == "甲 Bcc: thief@example.com"
    assert "<script>&" in part(letter)
    assert "&lt;script&gt;&amp;" in part(letter, "html")


def test_a_burst_is_one_mail(mailbox):
    make_channel("email", "ops@example.com")
    announce(40)
    deliver_due()
    (letter,) = mailbox
    assert (letter["Subject"], part(letter).count("At this")) == ("40 notices", 40)


def test_a_digest_keeps_its_links(mailbox):
    make_channel("email", "ops@example.com")
    announce(10)
    tell_ops("key", "A request", "Decide it.", path="/admin/")
    deliver_due()
    (letter,) = mailbox
    assert "https://api.example.com/admin/" in part(letter)


@pytest.mark.parametrize("address", ["root@localhost", "root@[127.0.0.1]"])
def test_only_ops_may_name_a_local_address(loopback, acme, address):
    with pytest.raises(ValidationError, match="public domain"):
        channels.add_channel(acme, "live", "email", address)
    assert make_channel("email", address).status == "working"


def test_a_partners_address_hears_nothing_until_it_is_confirmed(mailbox, acme, client):
    channel = channels.add_channel(acme, "live", "email", " dev@example.com ")
    news = Event("channel.test", {"environment": "live"}, acme)
    assert outbox.enqueue([news]) == 0
    with pytest.raises(ValidationError, match="not confirmed"):
        channels.send_test(channel)
    deliver_due()
    path = re.search(r"https://api.example.com(/portal/\S+)", part(mailbox[0]))[1]
    assert path.split("/")[-2] not in Delivery.objects.get().body
    assert "Confirm this address" in client.get(path).text
    assert client.post(path[:-2] + "/").status_code == 404
    assert outbox.enqueue([news]) == 0
    assert "Address confirmed" in client.post(path).text
    assert outbox.enqueue([news]) == 1


def test_a_confirmation_link_expires(mailbox, acme, client, clock):
    channels.add_channel(acme, "live", "email", "dev@example.com")
    deliver_due()
    clock.advance(8 * 86_400)
    assert "has expired" in client.post(re.search(r"/portal/\S+", part(mailbox[0]))[0]).text


def test_adding_and_removing_an_address_cannot_flood_it(loopback, acme, clock):
    for _ in range(10):
        channels.add_channel(acme, "live", "email", "stranger@example.com").delete()
    with pytest.raises(ValidationError, match="At most 10 confirmations"):
        channels.add_channel(acme, "live", "email", "stranger@example.com")
    assert not Channel.objects.exists()
    clock.advance(3600)
    assert channels.add_channel(acme, "live", "email", "stranger@example.com").status == "unconfirmed"


def test_without_mail_the_channel_says_so_and_is_never_disabled_for_it(loopback, settings, clock):
    settings.EMAIL_BACKEND = "webhooks.no_mail.EmailBackend"
    assert "set EMAIL_URL" in make_channel("email", "ops@example.com").problem
    announce(12)
    for _ in range(3):
        deliver_due()
        clock.advance(2 * 86_400)
    assert "Mail is not set up" in Attempt.objects.last().error
    assert (Channel.objects.get().status, Delivery.objects.pending().count()) == ("failing", 12)


def test_a_refused_address_is_retried(mailbox, clock):
    make_channel("email", "ops@example.com")
    mailbox.refusal = "450 Try later"
    announce()
    deliver_due()
    assert "code 450" in Channel.objects.get().problem
    mailbox.refusal = None
    clock.advance(6)
    deliver_due()
    assert len(mailbox) == 1


FOR_NOW, FOR_GOOD, OPERATORS = ("pending", 1), ("failed", 1), ("pending", 0)


@pytest.mark.parametrize(
    ("step", "reply", "expected"),
    [
        ("refusal", "451 Local error in processing", FOR_NOW),
        ("refusal", "452 4.2.2 Mailbox full", FOR_NOW),
        ("refusal", "550 No such user", FOR_GOOD),
        ("refusal", "550 <relay@example.com> is unknown", FOR_GOOD),
        ("refusal", "550 5.1.1 User unknown in relay recipient table", FOR_GOOD),
        ("late_refusal", "552 5.3.4 Message too big", FOR_GOOD),
        ("late_refusal", "550 Mailbox unavailable", FOR_GOOD),
        ("refusal", "554 Relay access denied", OPERATORS),
        ("refusal", "454 4.7.1 <ops@example.com>: Relay access denied", OPERATORS),
        ("refusal", "550 relay not permitted", OPERATORS),
        ("refusal", "550 5.7.1 Client host [10.5.1.1] rejected", OPERATORS),
        ("refusal", "550 5.1.0 <l2b@localhost>: Sender address rejected", OPERATORS),
        ("refusal", "530 Authentication required", OPERATORS),
        ("refusal", "421 Shutting down", OPERATORS),
        ("late_refusal", "550 5.4.5 Daily limit exceeded", OPERATORS),
    ],
)
def test_the_servers_reply_decides_what_is_retried_and_who_is_at_fault(mailbox, step, reply, expected):
    make_channel("email", "ops@example.com")
    setattr(mailbox, step, reply)
    announce()
    deliver_due()
    assert (Delivery.objects.get().status, Channel.objects.get().failures) == expected
    assert reply[:3] in Channel.objects.get().problem


@pytest.mark.parametrize(
    "replies", [("554 Relay access denied", "451 Later"), ("451 Later", "554 Relay access denied")]
)
def test_the_operators_fault_never_brings_a_channel_nearer_to_being_disabled(mailbox, clock, replies):
    make_channel("email", "ops@example.com")
    announce(10)
    for mailbox.refusal in replies:
        deliver_due()
        clock.advance(4 * 86_400)
    assert (Channel.objects.get().status, Channel.objects.get().failures) == ("failing", 10)
    mailbox.refusal = None
    deliver_due()
    assert (len(mailbox), Channel.objects.get().status) == (10, "working")


def test_owners_are_mailed_when_their_only_channel_is_disabled(hook, mailbox, acme, django_user_model):
    for role in ("owner", "viewer"):
        user = django_user_model.objects.create(username=role, email=f"{role}@example.com")
        Membership.objects.create(user=user, client=acme, role=role)
    hook.reply = Reply(status=410)
    channels.send_test(hook.channel("ACME"))
    deliver_due()
    (letter,) = eventually(lambda: mailbox)
    assert (letter["To"], "HTTP 410" in part(letter)) == ("owner@example.com", True)


def test_a_filemail_url_keeps_mail_in_that_folder(tmp_path):
    script = "from django.core.mail import send_mail; send_mail('Hello', '', None, ['ops@example.com'])"
    variables = {"EMAIL_URL": f"filemail://{tmp_path}/mail", "DJANGO_SETTINGS_MODULE": "l2b.site.settings"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
    (kept,) = (tmp_path / "mail").iterdir()
    assert "Subject: Hello" in kept.read_text()


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
@pytest.mark.parametrize(
    ("name", "is_trusted", "problem"),
    [("127.0.0.1", True, ""), ("127.0.0.1", False, "self-signed"), ("mail.test", True, "mismatch")],
)
def test_the_site_logs_in_and_sends_over_tls_only_to_a_server_that_it_trusts(
    loopback, site, tmp_path, scheme, name, is_trusted, problem
):
    certificate, logins = Certificate(tmp_path, [name]), []
    if scheme == "smtp+tls":
        options = {"tls_context": certificate.server_context(), "require_starttls": True}
    else:
        options = {"ssl_context": certificate.server_context(), "auth_require_tls": False}

    def log_in(server, session, envelope, mechanism, given):
        logins.append(tuple(given))
        return AuthResult(success=True)

    make_channel("email", "ops@example.com")
    announce()
    with Mailbox(authenticator=log_in, **options) as box:
        variables = site.environment | {
            "DJANGO_SETTINGS_MODULE": "l2b.site.settings",
            "EMAIL_URL": f"{scheme}://l2b:p%40ss@127.0.0.1:{box.port}",
            "SSL_CERT_FILE": str((certificate if is_trusted else Certificate(tmp_path)).path),
        }
        script = "import django; django.setup(); from webhooks.dispatcher import deliver_due; deliver_due()"
        subprocess.run([sys.executable, "-c", script], env=variables, check=True)
    channel = Channel.objects.get()
    assert (problem in channel.problem, channel.failures) == (True, 0)
    expected = ("pending", 0, []) if problem else ("delivered", 1, [(b"l2b", b"p@ss")])
    assert (Delivery.objects.get().status, len(box), logins) == expected
