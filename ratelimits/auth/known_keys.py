"""Reading every key from PostgreSQL, for a worker's memory.

Secrets are decrypted one by one here. One that cannot be must stop its own account, not the whole load,
or revocations would stop arriving.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import orjson
from django.db.models import TextField
from django.db.models.expressions import RawSQL

from ratelimits.auth.callers import Caller
from ratelimits.core import collector
from ratelimits.encryption import Token, WrongEncryptionKey, decrypt
from ratelimits.models import Account, ApiKey, Environment, Limits, Plan

logger = logging.getLogger("l2b.encryption")

SANDBOX = Environment.SANDBOX.value
# With this in a pool's version, even a change that was undone drops its results.
LAST_WRITE = RawSQL(f"{Account._meta.db_table}.xmin::text", [], output_field=TextField())


class Signer(NamedTuple):
    secret: bytes  # empty if it cannot be decrypted
    caller: Caller


class KnownKeys(NamedTuple):
    bearers: dict[str, Caller]  # by digest
    signers: dict[str, list[Signer]]  # by key id, the newest secret first
    signing: dict[str, Caller]  # by digest

    def values(self) -> list[Caller]:
        """The caller of every secret, bearer or signing."""
        signers = (signer for signers in self.signers.values() for signer in signers)
        return [*self.bearers.values(), *(signer.caller for signer in signers)]


@collector.paused()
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
    accounts = _facts_by_account()
    known = KnownKeys({}, {}, {})
    for key in keys:
        if key.account_id not in accounts:
            continue
        for digest, token, expires_at in _secrets_of(key):
            caller = Caller(
                key.pk, digest, expires_at.timestamp() if expires_at else None, **accounts[key.account_id]
            )
            if key.signing:
                secret = _decrypted(token, f"The signing key {key.public_id}")
                known.signers.setdefault(key.public_id, []).append(Signer(secret, caller))
                known.signing[digest] = caller
            else:
                known.bearers[digest] = caller
    return known


def _secrets_of(key: Any) -> Iterator[tuple[str, str, datetime | None]]:
    yield key.digest, key.token, key.expires_at
    if ends_at := key.overlap_ends_at:
        yield key.previous_digest, key.previous_token, min(ends_at, key.expires_at or ends_at)


def _facts_by_account() -> dict[int, dict[str, Any]]:
    """What each account's callers share. Models would take several times as long to load."""
    # Plans are read first, since one may be deleted as soon as its accounts have left it.
    plans = Plan.objects.in_bulk()

    @cache
    def limits_of(plan_id: int, *own: Any) -> Limits:
        plan = plans.get(plan_id) or Plan.objects.get(pk=plan_id)
        return Account(plan=plan, **dict(zip(Limits._fields, own, strict=True))).limits

    rows = Account.objects.values_list(
        *("pk", "environment", "scopes", "allowed_ips", "reuse_pool", LAST_WRITE, Token("upstream_headers")),
        *("client", "client__code", "client__suspended", "client__live_approved"),
        *(Token("client__upstream_headers"), "plan", *Limits._fields),
    )
    facts: dict[int, dict[str, Any]] = {}
    pools = defaultdict(list)
    for pk, environment, scopes, allowed_ips, pool, last_write, own_headers, *rest in rows:
        if pool:
            pools[pool, environment].append((pk, last_write))
        client_id, client, suspended, live_approved, client_headers, *terms = rest
        is_sandbox = environment == SANDBOX
        # A client's headers are its live credentials, with which a sandbox key could make real bookings.
        token = own_headers or (None if is_sandbox else client_headers)
        headers = _decrypted(token, f"An upstream header of {client} ({environment})") if token else b"{}"
        facts[pk] = {
            "account_id": pk,
            "client_id": client_id,
            "client": client,
            "environment": environment,
            "is_sandbox": is_sandbox,
            "suspended": suspended,
            "live_approved": live_approved,
            "scopes": scopes,
            "allowed_ips": allowed_ips,
            "upstream_headers": orjson.loads(headers) if headers else {},
            "has_unreadable_secrets": not headers,
            "limits": limits_of(*terms),
        }
    for pool, members in pools.items():
        version = hashlib.sha256(orjson.dumps([pool, sorted(members)])).hexdigest()[:24]
        for pk, _ in members:
            facts[pk]["reuse_pool"] = version
    return facts


def _decrypted(token: str | None, subject: str) -> bytes:
    try:
        return decrypt(token) if token else b""
    except WrongEncryptionKey:
        logger.error("%s", WrongEncryptionKey(subject))
        return b""
