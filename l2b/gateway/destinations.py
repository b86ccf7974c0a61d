"""An upstream in one environment, ready to send to."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from pyreqwest.http import Url

from l2b.gateway import certificates
from l2b.gateway.client import Origin
from l2b.gateway.models import Upstream
from ratelimits.auth.callers import Caller
from ratelimits.errors import Error, NotSent

SET_BY_THE_GATEWAY = re.compile(
    rb"content-length|transfer-encoding|accept-encoding|x-forwarded-for|x-request-id|x-l2b-(client|environment)"
)


class Destination:
    def __init__(self, upstream: Upstream, base_url: str, headers: Mapping[str, str]) -> None:
        url = urlsplit(str(Url(base_url)))  # in ASCII, and without a default port
        self.name, self.timeout_seconds = upstream.name, upstream.timeout_seconds
        is_tls = url.scheme == "https"
        tls = certificates.context(upstream.ca_certificate, upstream.client_certificate) if is_tls else None
        self.origin = Origin(url.hostname or "", url.port or (443 if is_tls else 80), tls)
        self.authority, self.base_path = url.netloc.encode(), url.path.rstrip("/").encode()
        self.forwards_credentials = upstream.identity == Upstream.Identity.FORWARD
        self.shares_account = upstream.identity == Upstream.Identity.HEADER
        self._is_per_client = upstream.identity == Upstream.Identity.PER_CLIENT
        self._headers = _lines(headers)
        port = b"" if url.port else b"(?::(?:80|443))?"
        self._own_address = re.compile(
            rb"(?:(?i:(?:https?:)?//%b)%b|(?=/(?!/)))(?:%b)?(?=[/?#]|\Z)"
            % (re.escape(self.authority), port, re.escape(self.base_path))
        )

    def own_headers(self, caller: Caller) -> Mapping[bytes, bytes]:
        """The configured header lines, by name."""
        if not self._is_per_client:
            return self._headers
        if not caller.upstream_headers:
            raise NotSent(
                Error.SCOPE_DENIED, "This client has no account at the supplier yet. Ask the operator."
            )
        return self._headers | _lines(caller.upstream_headers)

    def relocate(self, location: bytes, address: bytes, prefix: bytes) -> bytes:
        """A Location that names the upstream, as the partner must ask for it at L2B's `address`."""
        if (own := self._own_address.match(location)) is None:
            return location
        rest, is_absolute = location[own.end() :], not location.startswith(b"/") or location.startswith(b"//")
        return address + prefix + rest if is_absolute else b"/" + (prefix + rest).lstrip(b"/")


def _lines(headers: Mapping[str, str]) -> dict[bytes, bytes]:
    return {
        name.lower().encode().replace(b"_", b"-"): f"{name}: {value}\r\n".encode()
        for name, value in headers.items()
        if not SET_BY_THE_GATEWAY.fullmatch(name.lower().encode())
    }
