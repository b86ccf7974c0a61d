"""Certificates for servers on loopback."""

import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Certificate:
    """Self-signed, so a client trusts it by taking `path` as its authority, as in SSL_CERT_FILE."""

    def __init__(self, folder, names=("localhost", "127.0.0.1"), lasts=timedelta(days=1)):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        subject, serial = x509.Name.from_rfc4514_string(f"CN={names[0]}"), x509.random_serial_number()
        start, end = now - timedelta(days=7), now + lasts
        signed = (
            x509.CertificateBuilder(subject, subject, key.public_key(), serial, start, end)
            .add_extension(x509.SubjectAlternativeName(map(_alternative_name, names)), critical=False)
            .sign(key, hashes.SHA256())
        )
        own_folder = Path(tempfile.mkdtemp(prefix="tls", dir=folder))
        self.path, self.key_path = own_folder / "certificate.pem", own_folder / "key.pem"
        self.path.write_bytes(signed.public_bytes(Encoding.PEM))
        self.key_path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key_path)
        return context

    def secure(self, server):
        """Make a `socketserver` server that has not started yet speak TLS."""
        server.socket = self.server_context().wrap_socket(server.socket, server_side=True)
        return server


def _alternative_name(name):
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)
