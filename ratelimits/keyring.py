"""Finding the caller from the key in a request."""

import time
from collections.abc import Callable, Mapping
from functools import cache
from operator import attrgetter
from typing import Any

from django.http import HttpRequest

from ratelimits import redis_keys
from ratelimits.callers import Caller
from ratelimits.conf import conf
from ratelimits.errors import Error, Refusal
from ratelimits.mirrors import Mirror, database_unavailable, watcher
from ratelimits.models import Account, ApiKey, Environment
from ratelimits.models.keys import digest_of
from ratelimits.store import RedisUnavailable, urgent

# How often an unknown key may send a worker to PostgreSQL while Redis cannot say whether keys were issued.
BLIND_REFRESHES_PER_SECOND = 10


def load_callers() -> dict[str, Caller]:
    # Keys are read first: an account made between the two queries then has no key, rather than the reverse.
    keys = list(
        ApiKey.objects.filter(revoked_at=None, signing=False).values_list(
            "digest", "pk", "expires_at", "account_id"
        )
    )
    accounts = {
        account.pk: _account_facts(account)
        for account in Account.objects.select_related("client").prefetch_related("plan")
    }
    return {
        digest: Caller(key_id, expires_at.timestamp() if expires_at else None, **accounts[account_id])
        for digest, key_id, expires_at, account_id in keys
        if account_id in accounts
    }


def _account_facts(account: Account) -> dict[str, Any]:
    client = account.client
    return {
        "account_id": account.pk,
        "client_id": client.pk,
        "client": client.code,
        "environment": account.environment,
        "is_sandbox": account.environment == Environment.SANDBOX,
        "suspended": client.suspended,
        "live_approved": client.live_approved,
        "scopes": account.scopes,
        "allowed_ips": account.allowed_ips,
        "upstream_headers": account.upstream_headers or client.upstream_headers,
        "limits": account.limits,
    }


class Keyring:
    def __init__(self) -> None:
        self.callers = Mirror("keys", load_callers)
        self._last_issue: object = None

    def identify(
        self, request: HttpRequest, now: float, read_body: Callable[[HttpRequest], bytes] = attrgetter("body")
    ) -> Caller:
        secret = presented_secret(request.META)
        if not secret:
            raise Refusal(Error.INVALID_API_KEY, "No API key was sent. Send 'Authorization: Bearer KEY'.")
        digest = digest_of(secret)
        caller = self.callers.current.get(digest) or self._newest_callers().get(digest)
        if caller is None:
            raise Refusal(Error.INVALID_API_KEY, "This API key is unknown or revoked. Check it, or make one.")
        if caller.expires_at is not None and now >= caller.expires_at:
            raise Refusal(Error.INVALID_API_KEY, "This API key has expired. Make a new one.")
        return caller

    def _newest_callers(self) -> dict[str, Caller]:
        """Go to PostgreSQL only if a key was issued since last time, so that wrong keys cost it nothing."""
        if watcher.database_is_down:
            raise database_unavailable()
        try:
            issue = urgent.run("GET", redis_keys.KEYS_ISSUED)
        except RedisUnavailable:
            issue = int(time.monotonic() * BLIND_REFRESHES_PER_SECOND)
        if issue is not None and issue != self._last_issue:
            self.callers.refreshed_or_refuse()
            self._last_issue = issue
        return self.callers.current


def presented_secret(meta: Mapping[str, str]) -> str:
    scheme, _, secret = meta.get("HTTP_AUTHORIZATION", "").partition(" ")
    if secret and scheme.lower() == "bearer":
        return secret.strip()
    for header in conf.key_headers:
        if secret := meta.get(meta_name(header), ""):
            return secret.strip()
    return ""


@cache
def meta_name(header: str) -> str:
    """How a header is spelled in `request.META`."""
    return "HTTP_" + header.upper().replace("-", "_")


keyring = Keyring()
