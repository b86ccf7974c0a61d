"""Finding the caller from the key or the signature in a request."""

import base64
import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from secrets import token_hex
from typing import Any

from ratelimits.auth import logins
from ratelimits.auth.callers import Caller
from ratelimits.auth.known_keys import KnownKeys, Signer, load_keys
from ratelimits.auth.signatures import SignedRequest
from ratelimits.conf import conf
from ratelimits.core import redis_keys
from ratelimits.core.config_cache import ConfigCache
from ratelimits.core.headers import meta_name
from ratelimits.core.redis import Command
from ratelimits.encryption import UNREADABLE
from ratelimits.errors import Error, Refusal
from ratelimits.models.keys import digest_of

# How often an unknown key may send a worker to PostgreSQL while Redis cannot say whether keys were issued.
BLIND_REFRESHES_PER_SECOND = 10


class NotKnown(Refusal):
    """A refusal that a key issued or rotated a moment ago would get too."""


class Keyring(ConfigCache[KnownKeys]):
    """A new key or login leaves a new mark in Redis, so that wrong keys cost PostgreSQL next to nothing."""

    mark: object = None

    def refresh_for(self, mark: object) -> None:
        self.refreshed_or_refuse()
        logins.known.catch_up_or_refuse()
        self.mark = mark

    @staticmethod
    def blind_mark() -> int:
        return int(time.monotonic() * BLIND_REFRESHES_PER_SECOND)


keyring = Keyring("keys", load_keys)


def announcement() -> Command:
    """Tells workers that a secret they do not know may be real, without waiting for their next poll."""
    return "SET", redis_keys.KEYS_ISSUED, token_hex(8), "EX", 24 * 3600


def secrets_in(meta: Mapping[str, Any]) -> list[str]:
    """A partner may also send credentials that are meant for something else, so each is tried."""
    secrets = [secret] if (secret := bearer_secret(meta) or _basic_password(meta)) else []
    for header in conf.key_headers:
        if secret := meta.get(meta_name(header), "").strip():
            secrets.append(secret)
    return secrets


def bearer(secrets: Sequence[str], now: float) -> Caller | None:
    """The owner of the first that is a key, or a login's token."""
    keys = keyring.current
    for secret in secrets:
        if caller := keys.bearers.get(digest := digest_of(secret)):
            return caller
        key_digest = logins.known.key_of(digest, now)
        if caller := keys.bearers.get(key_digest) or keys.signing.get(key_digest):
            return caller
    return None


def sole_bearer(secrets: Sequence[str], now: float) -> Caller | None:
    """Of several in one body, L2B cannot know which the upstream will read."""
    callers = [caller for secret in secrets if (caller := bearer([secret], now))]
    if len({caller.account_id for caller in callers}) > 1:
        raise Refusal(Error.INVALID_API_KEY, "The request holds the keys of several accounts. Send one.")
    return callers[0] if callers else None


def is_signed(meta: Mapping[str, Any]) -> bool:
    return "HTTP_X_KEY_ID" in meta


def refuse_unless_signed(meta: Mapping[str, Any], secrets: Sequence[str], has_own_place: bool) -> None:
    """For a request with no known secret. An API with its own place for keys may have its own signature."""
    if not keyring.current.signing.keys().isdisjoint(map(digest_of, secrets)):
        message = "This is a signing key: sign requests with it, and never send it. Rotate it now."
        raise Refusal(Error.INVALID_API_KEY, message)
    if is_signed(meta) or ("HTTP_X_SIGNATURE" in meta and not (secrets or has_own_place)):
        return
    if secrets:
        message = "This API key is unknown or revoked, or this token has expired. Check it, or get a new one."
        raise NotKnown(Error.INVALID_API_KEY, message)
    place = "it where this API documents it, or as " if has_own_place else ""
    raise Refusal(Error.INVALID_API_KEY, f"No API key was sent. Send {place}'Authorization: Bearer KEY'.")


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


def _basic_password(meta: Mapping[str, str]) -> str:
    scheme, _, encoded = meta.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(encoded).decode().partition(":")[2].strip()
    return ""
