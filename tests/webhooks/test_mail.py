import os
import re
import subprocess
import sys

import pytest
from django.core.exceptions import ValidationError

from l2b.notices import tell_ops
from portal import channel_alerts  # noqa: F401
from portal.models import Membership
from ratelimits.models import Client
from tests.support.receivers import announce, make_channel, part
from tests.support.site import eventually
from tests.support.upstream import Reply
from webhooks import channels, outbox
from webhooks.courier import deliver_due
from webhooks.events import Event
from webhooks.models import Attempt, Channel, Delivery


@pytest.fixture
def acme():
    return Client.objects.create(code="ACME")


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
