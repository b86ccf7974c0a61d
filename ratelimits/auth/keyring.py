"""Finding the caller from the key or the signature in a request."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from ratelimits.auth.callers import Caller
from ratelimits.auth.known_keys import KnownKeys, Signer, load_keys
from ratelimits.auth.signatures import SignedRequest
from ratelimits.conf import conf
from ratelimits.core.config_cache import ConfigCache
from ratelimits.encryption import UNREADABLE
from ratelimits.errors import Error, Refusal
from ratelimits.models.keys import digest_of

# How often an unknown key may send a worker to PostgreSQL while Redis cannot say whether keys were issued.
BLIND_REFRESHES_PER_SECOND = 10


class NotKnown(Refusal):
    """A refusal that a key issued or rotated a moment ago would get too."""


class Keyring(ConfigCache[KnownKeys]):
    """Issuing a key leaves a new mark in Redis, so that a wrong key costs PostgreSQL nothing."""

    mark: object = None

    def refresh_for(self, mark: object) -> None:
        self.refreshed_or_refuse()
        self.mark = mark

    @staticmethod
    def blind_mark() -> int:
        return int(time.monotonic() * BLIND_REFRESHES_PER_SECOND)


keyring = Keyring("keys", load_keys)


def bearer(keys: KnownKeys, meta: Mapping[str, Any]) -> Caller | None:
    """None for a request that is signed instead."""
    if (secret := bearer_secret(meta)) and (caller := keys.bearers.get(digest_of(secret))):
        return caller
    # A partner may also send credentials that are meant for something else, so each is tried.
    secrets = [secret, *(meta.get(meta_name(header), "").strip() for header in conf.key_headers)]
    digests = [digest_of(each) for each in secrets if each]
    for digest in digests:
        if caller := keys.bearers.get(digest):
            return caller
    if not keys.signing_digests.isdisjoint(digests):
        message = "This is a signing key: sign requests with it, and never send it. Rotate it now."
        raise Refusal(Error.INVALID_API_KEY, message)
    if "HTTP_X_KEY_ID" in meta or ("HTTP_X_SIGNATURE" in meta and not digests):
        return None
    if digests:
        raise NotKnown(Error.INVALID_API_KEY, "This API key is unknown or revoked. Check it, or make one.")
    raise Refusal(Error.INVALID_API_KEY, "No API key was sent. Send 'Authorization: Bearer KEY'.")


def signers_of(keys: KnownKeys, signed: SignedRequest) -> Sequence[Signer]:
    if signed.key_id not in keys.signers:
        raise NotKnown(Error.INVALID_API_KEY, "X-Key-Id names no signing key, or a revoked one. Check it.")
    return keys.signers[signed.key_id]


def signer(signers: Sequence[Signer], signed: SignedRequest, body: bytes) -> Caller:
    body_hash = hashlib.sha256(body).hexdigest()
    for secret, caller in signers:
        if not secret:
            raise _unreadable()
        if signed.was_signed_with(secret, body_hash):
            return caller
    raise NotKnown(Error.INVALID_SIGNATURE, signed.describe_mismatch(body_hash))


def check_usable(caller: Caller, now: float) -> None:
    if caller.expires_at is not None and now >= caller.expires_at:
        raise Refusal(Error.INVALID_API_KEY, "This API key has expired or was replaced. Use a newer one.")
    if caller.has_unreadable_secrets:
        raise _unreadable()


def _unreadable() -> Refusal:
    return NotKnown(Error.SERVICE_UNAVAILABLE, UNREADABLE)


def bearer_secret(meta: Mapping[str, str]) -> str:
    scheme, _, secret = meta.get("HTTP_AUTHORIZATION", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


@cache
def meta_name(header: str) -> str:
    """How a header is spelled in `request.META`."""
    return "HTTP_" + header.upper().replace("-", "_")
