"""Reading every key from PostgreSQL, for a worker's memory.

Secrets are decrypted one by one here. One that cannot be must stop its own account, not the whole load,
or revocations would stop arriving.
"""

import logging
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from ratelimits.callers import Caller
from ratelimits.encryption import Token, WrongEncryptionKey, decrypt
from ratelimits.models import Account, ApiKey, Environment

logger = logging.getLogger("l2b.encryption")


class Signer(NamedTuple):
    secret: bytes  # empty if it cannot be decrypted
    caller: Caller


class KnownKeys(NamedTuple):
    bearers: dict[str, Caller]  # by digest
    signers: dict[str, list[Signer]]  # by key id, the newest secret first
    signing_digests: set[str]

    def values(self) -> list[Caller]:
        """The caller of every secret, bearer or signing."""
        signers = (signer for signers in self.signers.values() for signer in signers)
        return [*self.bearers.values(), *(signer.caller for signer in signers)]


def load_keys() -> KnownKeys:
    # Keys are read first: an account made between the two queries then has no key, rather than the reverse.
    keys = list(
        ApiKey.objects.filter(revoked_at=None)
        .annotate(token=Token("signing_secret"), previous_token=Token("previous_signing_secret"))
        .values_list(
            *("pk", "public_id", "account_id", "signing", "expires_at", "digest", "token"),
            *("overlap_ends_at", "previous_digest", "previous_token"),
            named=True,
        )
    )
    accounts = {
        account.pk: _account_facts(account, account.own_headers, account.client_headers)
        for account in Account.objects.select_related("client")
        .prefetch_related("plan")
        .defer("upstream_headers", "client__upstream_headers")
        .annotate(own_headers=Token("upstream_headers"), client_headers=Token("client__upstream_headers"))
    }
    known = KnownKeys({}, {}, set())
    for key in keys:
        if key.account_id not in accounts:
            continue
        for digest, token, expires_at in _secrets_of(key):
            caller = Caller(
                key.pk, expires_at.timestamp() if expires_at else None, **accounts[key.account_id]
            )
            if key.signing:
                secret = _decrypted(token, f"The signing key {key.public_id}")
                known.signers.setdefault(key.public_id, []).append(Signer(secret, caller))
                known.signing_digests.add(digest)
            else:
                known.bearers[digest] = caller
    return known


def _secrets_of(key: Any) -> Iterator[tuple[str, str, datetime | None]]:
    yield key.digest, key.token, key.expires_at
    if ends_at := key.overlap_ends_at:
        yield key.previous_digest, key.previous_token, min(ends_at, key.expires_at or ends_at)


def _account_facts(account: Account, own_headers: str | None, client_headers: str | None) -> dict[str, Any]:
    client, is_sandbox = account.client, account.environment == Environment.SANDBOX
    # A client's headers are its live credentials, with which a sandbox key could make real bookings.
    headers_token = own_headers or (None if is_sandbox else client_headers)
    headers = _decrypted(headers_token, f"An upstream header of {account}") if headers_token else b"{}"
    return {
        "account_id": account.pk,
        "client_id": client.pk,
        "client": client.code,
        "environment": account.environment,
        "is_sandbox": is_sandbox,
        "suspended": client.suspended,
        "live_approved": client.live_approved,
        "scopes": account.scopes,
        "allowed_ips": account.allowed_ips,
        "upstream_headers": orjson.loads(headers) if headers else {},
        "has_unreadable_secrets": not headers,
        "limits": account.limits,
    }


def _decrypted(token: str | None, subject: str) -> bytes:
    try:
        return decrypt(token) if token else b""
    except WrongEncryptionKey:
        logger.error("%s", WrongEncryptionKey(subject))
        return b""
