import socket
from ipaddress import ip_address, ip_network

import pytest
from django.core import checks
from django.core.exceptions import ValidationError

from tests.support.receivers import announce, make_channel
from tests.support.upstream import Reply
from webhooks.dispatcher import deliver_due
from webhooks.guard import is_permitted
from webhooks.models import Attempt, Delivery

INTERNAL = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 192.0.0.8 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001::1
"""


@pytest.fixture
def dns(monkeypatch):
    """Names resolve only as this dict says."""
    records = {}

    def getaddrinfo(host, *arguments, **options):
        if host not in records:
            raise socket.gaierror("Temporary failure in name resolution")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in records[host]]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return records


def test_only_public_addresses_are_permitted():
    assert [text for text in INTERNAL.split() if is_permitted(ip_address(text), [])] == []
    public = ["1.2.3.4", "::ffff:1.2.3.4", "64:ff9b::1.2.3.4", "2a00::1"]
    assert all(is_permitted(ip_address(text), []) for text in public)


def test_a_listed_network_is_permitted_and_no_other():
    listed = [ip_network("10.1.0.0/16")]
    answers = [is_permitted(ip_address(text), listed) for text in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")]
    assert answers == [True, True, False]


def test_a_mistyped_network_is_found_at_start(settings):
    settings.L2B_OUTBOUND_ALLOW = ["10.1.0.0/16", "intranet"]
    (problem,) = (message for message in checks.run_checks() if message.id == "l2b.E006")
    assert "L2B_OUTBOUND_ALLOW is not valid: 'intranet'" in problem.msg


@pytest.mark.parametrize("host", ["127.0.0.1", "2130706433", "0x7f.1", "a@127.0.0.1", "hook.test"])
def test_saving_refuses_an_internal_target_however_it_is_spelled(hook, settings, dns, host):
    settings.L2B_OUTBOUND_ALLOW, dns["hook.test"] = [], ["127.0.0.1"]
    with pytest.raises(ValidationError, match="L2B_OUTBOUND_ALLOW"):
        make_channel("webhook", f"http://{host}:{hook.server_port}/")


@pytest.mark.parametrize(
    "target", ["hook.test/a", "ftp://hook.test", "http://", "http://[", "http://a.test/a b"]
)
def test_saving_refuses_what_is_not_a_web_address(dns, target):
    with pytest.raises(ValidationError, match="starts with https"):
        make_channel("webhook", target)


def test_a_name_is_saved_without_dns_and_checked_at_every_send(hook, settings, dns, clock):
    make_channel("webhook", f"http://hook.test:{hook.server_port}/")
    announce()
    deliver_due()
    settings.L2B_OUTBOUND_ALLOW, dns["hook.test"] = [], ["127.0.0.1"]
    clock.advance(60)
    deliver_due()
    unknown, internal = (attempt.error for attempt in Attempt.objects.all())
    assert ("in DNS" in unknown, "internal address" in internal, hook.received) == (True, True, [])

    # Only `dns` knows the name, so this proves that the connection goes to the checked address.
    settings.L2B_OUTBOUND_ALLOW = ["127.0.0.1"]
    clock.advance(60)
    deliver_due()
    assert hook.received[0].headers["Host"] == f"hook.test:{hook.server_port}"


def test_a_redirect_is_not_followed(hook):
    hook.channel()
    hook.reply = Reply(status=307, headers=[("Location", f"{hook.url}/elsewhere")])
    announce()
    deliver_due()
    assert [each.path for each in hook.received] == ["/hook"]
    assert Attempt.objects.get().error == "HTTP 307: redirects are not followed."


def test_a_huge_reply_is_not_read_to_its_end(hook):
    hook.channel()
    # It breaks off after 300 kB, which would be a failure if that much were read.
    hook.reply = Reply(b"FFFFFFFF\r\n" + b"x" * 300_000, headers=[("Transfer-Encoding", "chunked")])
    announce()
    deliver_due()
    assert Delivery.objects.get().status == "delivered"


def test_a_silent_receiver_is_given_up_on_and_its_url_is_never_quoted(hook, settings, caplog):
    settings.L2B_OUTBOUND_SECONDS = 1
    hook.channel(path="/t0k3n?t0k3n")
    hook.reply = hook.never_answer
    announce()
    deliver_due()
    hook.closing.set()
    announce()
    deliver_due()
    silent, hung_up = (attempt.error for attempt in Attempt.objects.all()[:2])
    assert silent == "127.0.0.1 did not answer in time."
    assert hung_up.startswith("The connection to 127.0.0.1 failed")
    assert "t0k3n" not in hung_up + caplog.text
