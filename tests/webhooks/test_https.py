import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.receivers import SECRET, Hook, announce, make_channel
from webhooks.courier import deliver_due
from webhooks.models import Channel


@pytest.fixture
def certificate(tmp_path):
    """A file with a self-signed certificate for hook.test, and its key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=hook.test")
    now, day, pem = datetime.now(UTC), timedelta(days=1), serialization.Encoding.PEM
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("hook.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "hook.pem").write_bytes(signed.public_bytes(pem) + private)
    return tmp_path / "hook.pem"


@pytest.mark.parametrize(
    ("host", "is_trusted", "problem"),
    [
        ("hook.test", True, ""),
        ("other.test", True, "not valid for name"),
        ("hook.test", False, "certificate"),
    ],
)
def test_https_needs_a_trusted_certificate_for_the_name(
    loopback, certificate, monkeypatch, host, is_trusted, problem
):
    context, hook = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Hook()
    context.load_cert_chain(certificate)
    hook.socket = context.wrap_socket(hook.socket, server_side=True)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *name, **options: [(("127.0.0.1", 0),)])
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with hook:
        make_channel("webhook", f"https://{host}:{hook.server_port}/hook", secret=SECRET)
        announce()
        deliver_due()
    assert problem in Channel.objects.get().problem
    assert len(hook.notices()) == (0 if problem else 1)
