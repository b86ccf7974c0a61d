"""The name under which a result is kept. Two calls share one only if they would get the same answer."""

import re
from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import orjson

from l2b.formats.messages import Request, header_key
from l2b.formats.requests import RequestBody
from l2b.reuse import fingerprints, spellings
from l2b.reuse.fingerprints import Sameness
from l2b.reuse.results import Result
from ratelimits.auth.callers import Caller
from ratelimits.conf import conf
from ratelimits.core.headers import meta_name

# These are about the call and not its answer. They are matched as `Request.meta` spells them.
NEVER_MATTER = re.compile(
    r"CONTENT_LENGTH|HTTP_(CONTENT_(LENGTH|TYPE|ENCODING)|ACCEPT_ENCODING|TRANSFER_ENCODING|TE|TRAILER|EXPECT"
    r"|KEEP_ALIVE|CONNECTION|HOST|CACHE_CONTROL|PRAGMA|X_L2B_\w+)"
)
SELDOM_MATTER = re.compile(
    r"HTTP_(TRACEPARENT|TRACESTATE|BAGGAGE|B3|X_B3_\w+|X_DATADOG_\w+|SENTRY_TRACE|UBER_TRACE_ID|NEWRELIC"
    r"|X_AMZN_TRACE_ID|X_CLOUD_TRACE_CONTEXT|(X_)?(REQUEST|CORRELATION|TRACE)_ID|X_REQUEST_START|CF_RAY"
    r"|X_KEY_ID|X_TIMESTAMP|X_NONCE|X_SIGNATURE"
    r"|FORWARDED|X_FORWARDED_(FOR|PORT)|X_REAL_IP|TRUE_CLIENT_IP|CF_CONNECTING_IP|VIA)"
)
SOAP_SECURITY = "Header.Security"
STAMPS = {
    "Security.Nonce",
    "UsernameToken.Nonce",
    "UsernameToken.Created",
    "Security.Timestamp",
    "Security.Signature",
    "UsernameToken.Id",
}
PLAIN_CONNECTIONS = ("", "keep-alive", "close")
MOST_REMEMBERED, LARGEST_REMEMBERED = 2000, 2048  # requests on a route, and bytes


class Naming:
    def __init__(
        self,
        sameness: Sameness,
        version: str,
        ignored: Iterable[str],
        credentials: Iterable[str],
        identity: str,
    ) -> None:
        """`identity` is an upstream's, or for a view "view", or "host" if its key is in no usual header."""
        if identity == "forward" and SOAP_SECURITY in sameness.ignore:
            # It holds the partner's own login at the upstream.
            sameness = sameness._replace(ignore=sameness.ignore - {SOAP_SECURITY} | STAMPS)
        self._sameness, self._version, self._identity = sameness, version, identity
        self._ignored = frozenset(map(header_key, ignored))
        self._credentials = ("HTTP_AUTHORIZATION", "HTTP_X_ATLAS_CLIENT_ID", *map(header_key, credentials))
        self._is_a_view = identity in ("view", "host")
        self._read_for_sameness = ("QUERY_STRING", "CONTENT_TYPE", *sameness.headers)
        self._recent: dict[Hashable, list[bytes]] = {}
        self._matters = lru_cache(maxsize=256)(self._always_matters)

    def names(self, request: Request, body: RequestBody, caller: Caller, for_reuse: bool) -> list[bytes]:
        """The pool's, if it has one, and then the account's own."""
        meta, matters = request.meta, self._matters
        headers = sorted([pair for pair in meta.items() if matters(pair[0])])
        about = [self._version, caller.environment, caller.reuse_pool, headers, self._who(meta, caller)]
        if (connection := meta.get("HTTP_CONNECTION", "").lower()) not in PLAIN_CONNECTIONS:
            about.append(connection)  # the headers that it names are not passed on
        if "%" in request.raw_path:
            about.append([request.raw_path])  # it is passed on as it was spelled
        prefix, is_pooled = orjson.dumps(about), for_reuse and bool(caller.reuse_pool)
        size = len(body.raw) + len(prefix) + len(request.path) + len(meta.get("QUERY_STRING", ""))
        if not for_reuse or size > LARGEST_REMEMBERED or body.is_heavy:
            return self._digests(prefix, request, body, caller.account_id, is_pooled)
        # Most repeats are the same to the byte, and need not be parsed again.
        read = tuple(map(meta.get, self._read_for_sameness))
        as_sent = prefix, request.method, request.path, read, body.raw, caller.account_id, is_pooled
        if (names := self._recent.get(as_sent)) is None:
            if len(self._recent) >= MOST_REMEMBERED:
                self._recent.clear()
            names = self._recent[as_sent] = self._digests(prefix, request, body, caller.account_id, is_pooled)
        return names

    def _digests(
        self, prefix: bytes, request: Request, body: RequestBody, account_id: int, is_pooled: bool
    ) -> list[bytes]:
        whole = prefix + fingerprints.form_of(request, body, self._sameness)
        if is_pooled:
            doubtful = map(fingerprints.digest, spellings.doubtful(request, body, self._sameness.format))
            pooled = fingerprints.digest(b"".join([b"pool", *doubtful, whole]))
            return [pooled, fingerprints.digest(b"%d of%b" % (account_id, pooled))]
        return [fingerprints.digest(b"%d %b" % (account_id, whole))]

    def varies_by(self, vary: Iterable[str]) -> tuple[str, ...]:
        """Of the headers in a response's Vary, those that the handler saw and the name leaves out."""
        keys = {header_key(name) for name in vary}
        if not self._is_a_view:
            keys -= self._credential_keys()
        return tuple(sorted(key for key in keys if not (self._matters(key) or NEVER_MATTER.fullmatch(key))))

    def _who(self, meta: Mapping[str, Any], caller: Caller) -> Any:
        """Whatever tells the handler who is asking, beyond the client's code."""
        if self._identity == "header":
            return None
        if self._identity == "per_client":
            return caller.upstream_headers
        sent = sorted((key, meta[key]) for key in self._credential_keys() if key in meta)
        if not self._is_a_view:
            return caller.key_id, sent
        # A view sees every header, and any beside L2B's own key may be an end user's login.
        is_only_the_key = self._identity == "view" and len(sent) == 1 and "HTTP_X_KEY_ID" not in meta
        return re.sub(r":\d+$", "", meta.get("HTTP_HOST", "")), None if is_only_the_key else sent

    def _credential_keys(self) -> set[str]:
        return {*self._credentials, *map(meta_name, conf.key_headers)}

    def _always_matters(self, key: str) -> bool:
        if not (key.startswith("HTTP_") or key == "CONTENT_TYPE"):
            return False
        if not self._is_a_view and key.startswith("HTTP_X_FORWARDED_"):
            return False
        is_incidental = NEVER_MATTER.fullmatch(key) or SELDOM_MATTER.fullmatch(key)
        return not (is_incidental or key in self._ignored or key in self._credential_keys())


def variant(varies_by: tuple[str, ...], meta: Mapping[str, Any]) -> str:
    if not varies_by:
        return ""
    # The gateway makes X-Forwarded-For out of both.
    address = meta.get("REMOTE_ADDR") if "HTTP_X_FORWARDED_FOR" in varies_by else None
    return fingerprints.digest(orjson.dumps([address, *map(meta.get, varies_by)])).hex()


def fits(result: Result, meta: Mapping[str, Any]) -> bool:
    return not result.varies_by or result.variant == variant(result.varies_by, meta)
