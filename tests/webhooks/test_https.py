import socket

import pytest

from tests.support.certificates import Certificate
from tests.support.receivers import SECRET, Hook, announce, make_channel
from webhooks.courier import deliver_due
from webhooks.models import Channel


@pytest.mark.parametrize(
    ("host", "is_trusted", "problem"),
    [
        ("hook.test", True, ""),
        ("other.test", True, "not valid for name"),
        ("hook.test", False, "certificate"),
    ],
)
def test_https_needs_a_trusted_certificate_for_the_name(
    loopback, tmp_path, monkeypatch, host, is_trusted, problem
):
    certificate = Certificate(tmp_path, ["hook.test"])
    hook = certificate.secure(Hook())
    monkeypatch.setattr(socket, "getaddrinfo", lambda *name, **options: [(("127.0.0.1", 0),)])
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    with hook:
        make_channel("webhook", f"https://{host}:{hook.server_port}/hook", secret=SECRET)
        announce()
        deliver_due()
    assert problem in Channel.objects.get().problem
    assert len(hook.notices()) == (0 if problem else 1)
