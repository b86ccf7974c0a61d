"""Loopback stand-ins for the three kinds of channel, and the fixtures that start them."""

import base64
import email.policy
import hmac
import json
import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from ratelimits.models import Client
from tests.support.site import free_port
from tests.support.upstream import Reply, Upstream
from webhooks import outbox, wakeup
from webhooks.events import Event
from webhooks.models import Channel

SECRET = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="


def make_channel(kind, target, client=None, **settings):
    owner = client and Client.objects.get_or_create(code=client)[0]
    channel = Channel(client=owner, kind=kind, target=target, **settings)
    channel.full_clean()
    channel.save()
    return channel


def announce(count=1, title="Look", text="At this"):
    """Queue notices for ops' channels."""
    data = {"title": title, "text": text, "titleZh": title, "textZh": text, "link": ""}
    outbox.enqueue(Event("l2b.attention_needed", data | {"key": str(n)}) for n in range(count))


class Hook(Upstream):
    def __init__(self):
        super().__init__()
        self.reply = Reply()

    def channel(self, client=None, path="/hook", **settings):
        return make_channel("webhook", self.url + path, client, secret=SECRET, **settings)

    def notices(self, path="/hook", secret=SECRET):
        """What arrived, each verified by the standard's own library."""
        arrived = [each for each in self.received if each.path == path]
        return [Webhook(secret).verify(each.body, dict(each.headers)) for each in arrived]


class Robot(Upstream):
    """Checks the signature, the keyword, the size and the rate, as DingTalk does."""

    secret, keyword = "SECexample0123456789", "L2B_alert"

    def __init__(self):
        super().__init__()
        self.reply = self.answer
        self.texts, self.times, self.errors = [], [], []

    def channel(self, client=None, **settings):
        settings = {"secret": self.secret, "keyword": self.keyword} | settings
        return make_channel("dingtalk", f"{self.url}/robot/send?access_token=t0k3n", client, **settings)

    def answer(self, received):
        query, text = (
            dict(parse_qsl(urlsplit(received.path).query)),
            json.loads(received.body)["markdown"]["text"],
        )
        digest = hmac.digest(self.secret.encode(), f"{query['timestamp']}\n{self.secret}".encode(), "sha256")
        is_fresh = abs(int(query["timestamp"]) / 1000 - time.time()) < 3600
        self.times.append(time.time())
        if query["sign"] != base64.b64encode(digest).decode() or not is_fresh or self.keyword not in text:
            code = 310000
        elif sum(moment >= time.time() - 60 for moment in self.times) > 20:
            code = 130101
        elif len(received.body) > 20_000:
            code = 460101
        else:
            self.texts.append(text)
            return Reply({"errcode": 0, "errmsg": "ok"})
        self.errors.append(code)
        return Reply({"errcode": code, "errmsg": "no"})


class Mailbox(list):
    """An SMTP server, and the letters that it took. `options` are aiosmtpd's."""

    refusal = None  # its reply to a recipient
    late_refusal = None  # its reply to the letter itself

    def __init__(self, **options):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.server = Controller(
            self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=30, **options
        )

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *error):
        self.server.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        envelope.rcpt_tos.append(address)
        return self.refusal or "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.late_refusal:
            return self.late_refusal
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


def part(letter, kind="plain"):
    return letter.get_body([kind]).get_content()


@pytest.fixture
def loopback(settings, monkeypatch):
    """Lets channels reach this machine. Tests run the courier themselves, so nothing asks Celery to."""
    settings.L2B_OUTBOUND_ALLOW = ["127.0.0.0/8"]
    settings.L2B_PUBLIC_URL = "https://api.example.com/"
    monkeypatch.setattr(wakeup, "_send_task", lambda *task, **options: None)


@pytest.fixture
def hook(loopback):
    with Hook() as server:
        yield server


@pytest.fixture
def robot(loopback):
    with Robot() as server:
        yield server


@pytest.fixture
def mailbox(loopback, settings):
    with Mailbox() as box:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", box.port
        yield box
