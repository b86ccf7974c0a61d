"""Finding the caller from the key or the signature in a request."""

import time
from collections.abc import Callable, Mapping
from functools import cache
from operator import attrgetter

from django.http import HttpRequest

from ratelimits.auth import nonces
from ratelimits.core import redis_keys
from ratelimits.auth.callers import Caller
from ratelimits.conf import conf
from ratelimits.encryption import UNREADABLE
from ratelimits.errors import Error, Refusal
from ratelimits.auth.known_keys import KnownKeys
from ratelimits.auth.known_keys import load_keys
from ratelimits.core.config_cache import ConfigCache
from ratelimits.core.config_cache import database_unavailable
from ratelimits.core.config_cache import watcher
from ratelimits.models.keys import digest_of
from ratelimits.auth.signatures import SignedRequest
from ratelimits.core.redis import RedisUnavailable
from ratelimits.core.redis import request_redis

# How often an unknown key may send a worker to PostgreSQL while Redis cannot say whether keys were issued.
BLIND_REFRESHES_PER_SECOND = 10

ReadBody = Callable[[HttpRequest], bytes]


class Keyring:
    def __init__(self) -> None:
        self.callers = ConfigCache("keys", load_keys)
        self._last_issue: object = None
        self._recognised: tuple[KnownKeys | None, dict[str | None, Caller]] = None, {}

    def identify(self, request: HttpRequest, now: float, read_body: ReadBody = attrgetter("body")) -> Caller:
        """A signed call's nonce is spent when the caller's meter is charged, so charge it and obey."""
        keys, (checked_against, by_header) = self.callers.current, self._recognised
        if checked_against is not keys:
            self._recognised = keys, (by_header := {})
        header = request.META.get("HTTP_AUTHORIZATION")
        if (caller := by_header.get(header)) is None:
            caller = self._look_up(keys, request, now, read_body)
            # Hashing is a twentieth of the gate's cost. Only the usual spelling is kept, so this is bounded.
            if header and header.startswith("Bearer ") and keys.bearers.get(digest_of(header[7:])) is caller:
                by_header[header] = caller
        if caller.expires_at is not None and now >= caller.expires_at:
            raise Refusal(Error.INVALID_API_KEY, "This API key has expired or was replaced. Use a newer one.")
        if caller.has_unreadable_secrets:
            raise _unreadable()
        return caller

    def _look_up(self, keys: KnownKeys, request: HttpRequest, now: float, read_body: ReadBody) -> Caller:
        try:
            return _find(keys, request, now, read_body)
        except NotKnown:
            if (newest := self._newest_keys()) is keys:
                raise
            return _find(newest, request, now, read_body)

    def _newest_keys(self) -> KnownKeys:
        """Go to PostgreSQL only if a key was issued since last time, so that wrong keys cost it nothing."""
        if watcher.database_is_down:
            raise database_unavailable()
        try:
            issue = request_redis.run("GET", redis_keys.KEYS_ISSUED)
        except RedisUnavailable:
            issue = int(time.monotonic() * BLIND_REFRESHES_PER_SECOND)
        if issue is not None and issue != self._last_issue:
            self.callers.refreshed_or_refuse()
            self._last_issue = issue
        return self.callers.current


class NotKnown(Refusal):
    """A refusal that a key issued or rotated a moment ago would get too."""


def _find(keys: KnownKeys, request: HttpRequest, now: float, read_body: ReadBody) -> Caller:
    # A partner may also send credentials that are meant for something else, so each is tried.
    meta = request.META
    bearer = bearer_secret(meta)
    secrets = [bearer, *(meta.get(meta_name(header), "").strip() for header in conf.key_headers)]
    digests = [digest_of(secret) for secret in secrets if secret]
    for digest in digests:
        if caller := keys.bearers.get(digest):
            return caller
    if not keys.signing_digests.isdisjoint(digests):
        message = "This is a signing key: sign requests with it, and never send it. Rotate it now."
        raise Refusal(Error.INVALID_API_KEY, message)
    if "HTTP_X_KEY_ID" in meta or ("HTTP_X_SIGNATURE" in meta and not digests):
        return _find_signer(keys, request, now, read_body)
    if digests:
        raise NotKnown(Error.INVALID_API_KEY, "This API key is unknown or revoked. Check it, or make one.")
    raise Refusal(Error.INVALID_API_KEY, "No API key was sent. Send 'Authorization: Bearer KEY'.")


def _find_signer(keys: KnownKeys, request: HttpRequest, now: float, read_body: ReadBody) -> Caller:
    signed = SignedRequest(request, now, read_body)
    signers = keys.signers.get(signed.key_id)
    if signers is None:
        raise NotKnown(Error.INVALID_API_KEY, "X-Key-Id names no signing key, or a revoked one. Check it.")
    for secret, caller in signers:
        if not secret:
            raise _unreadable()
        if signed.was_signed_with(secret):
            return nonces.spending(signed.nonce, caller, now, signed.valid_until)
    raise NotKnown(Error.INVALID_SIGNATURE, signed.describe_mismatch())


def _unreadable() -> Refusal:
    return NotKnown(Error.SERVICE_UNAVAILABLE, UNREADABLE)


def bearer_secret(meta: Mapping[str, str]) -> str:
    scheme, _, secret = meta.get("HTTP_AUTHORIZATION", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


@cache
def meta_name(header: str) -> str:
    """How a header is spelled in `request.META`."""
    return "HTTP_" + header.upper().replace("-", "_")


keyring = Keyring()
