import socket
from datetime import timedelta

import pytest

from tests.support.api import Api, set_rule
from tests.support.certificates import Certificate
from tests.support.receivers import SECRET, Hook, announce, make_channel
from tests.support.site import eventually
from webhooks.dispatcher import deliver_due
from webhooks.models import Channel, Delivery


def test_a_real_site_signs_a_change_of_state_and_sends_it_only_where_it_trusts(
    configured, loopback, site, tmp_path
):
    certificate = Certificate(tmp_path)
    with certificate.secure(Hook()) as trusted, Certificate(tmp_path).secure(Hook()) as stranger:
        for hook in trusted, stranger:
            make_channel("webhook", f"https://127.0.0.1:{hook.server_port}/hook", "ACME", secret=SECRET)
        set_rule(limit=1, base_orders=1, control_after=100)
        secret = Api.for_client("ACME").secret
        site.start(
            "--workers",
            "1",
            L2B_EVALUATION_SECONDS="1",
            L2B_OUTBOUND_ALLOW="127.0.0.1",
            SSL_CERT_FILE=str(certificate.path),
        )
        site.partner(secret).verify()
        eventually(lambda: Delivery.objects.filter(tries__gt=0).count() == 2)
    assert [notice["data"]["state"] for notice in trusted.notices()] == ["WARNING"]
    assert stranger.received == []
    assert list(Delivery.objects.order_by("channel").values_list("status", flat=True)) == [
        "delivered",
        "pending",
    ]
    assert "certificate" in Channel.objects.latest("pk").problem


@pytest.mark.parametrize(
    ("host", "days_left", "is_trusted", "problem"),
    [
        ("hook.test", 1, True, ""),
        ("other.test", 1, True, "not valid for name"),
        ("hook.test", -1, True, "expired"),
        ("hook.test", 1, False, "certificate"),
    ],
)
def test_https_needs_a_trusted_certificate_for_the_name(
    loopback, tmp_path, monkeypatch, host, days_left, is_trusted, problem
):
    certificate = Certificate(tmp_path, ["hook.test"], timedelta(days_left))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *name, **options: [(("127.0.0.1", 0),)])
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    with certificate.secure(Hook()) as hook:
        make_channel("webhook", f"https://{host}:{hook.server_port}/hook", secret=SECRET)
        announce()
        deliver_due()
    assert problem in Channel.objects.get().problem
    assert len(hook.notices()) == (0 if problem else 1)
