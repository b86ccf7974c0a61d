"""An upstream's own certificate authority, and L2B's client certificate for it."""

import ssl
from functools import lru_cache
from tempfile import NamedTemporaryFile

from django.core.exceptions import ValidationError


@lru_cache(maxsize=256)
def context(authority: str = "", client_certificate: str = "") -> ssl.SSLContext:
    """Connections are pooled by it, so one upstream never uses another's identity."""
    tls = ssl.create_default_context(cadata=authority or None)
    if client_certificate:
        # OpenSSL takes a key only from a file. This one is private, and goes at once.
        with NamedTemporaryFile("w", encoding="utf-8") as file:
            file.write(client_certificate)
            file.flush()
            tls.load_cert_chain(file.name, password="")
    return tls


def validate_authority(pem: str) -> None:
    try:
        context(pem)
    except (ssl.SSLError, ValueError, TypeError):
        raise ValidationError(
            "Give the certificate itself, from its -----BEGIN CERTIFICATE----- line on."
        ) from None


def validate_client_certificate(pem: str) -> None:
    try:
        context("", pem)
    except (ssl.SSLError, ValueError):
        message = "Give the certificate and then its own private key, both in PEM and with no passphrase."
        raise ValidationError(message) from None
