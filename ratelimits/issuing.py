"""Making keys."""

import secrets
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from ratelimits import days, redis_keys
from ratelimits.conf import conf
from ratelimits.models import Account, ApiKey, Environment, Revision
from ratelimits.models.keys import digest_of
from ratelimits.store import RedisUnavailable, urgent

ENVIRONMENT_TAGS: dict[str, str] = {Environment.LIVE: "live", Environment.SANDBOX: "sbx"}


class IssuedKey(NamedTuple):
    key: ApiKey
    secret: str  # the whole key, which nobody can read again


@transaction.atomic
def issue_key(account: Account, *, name: str = "", expires_at: datetime | None = None) -> IssuedKey:
    # The lock keeps two requests from both taking the last place.
    Revision.objects.wait_for_other_writers()
    check_may_issue(account)
    public_id = secrets.token_hex(6)
    secret = f"{conf.key_prefix}_{ENVIRONMENT_TAGS[account.environment]}_{public_id}_{secrets.token_hex(24)}"
    key = account.keys.create(public_id=public_id, digest=digest_of(secret), name=name, expires_at=expires_at)
    transaction.on_commit(announce_new_keys)
    return IssuedKey(key, secret)


def check_may_issue(account: Account) -> None:
    if account.environment == Environment.LIVE and not account.client.live_approved:
        raise ValidationError(f"{account.client} is not approved for live keys yet.")
    midnight = days.start_of(days.number_at(timezone.now().timestamp()))
    allowed = account.limits.max_keys
    if ApiKey.objects.filter(account=account).usable_at(midnight).count() >= allowed:
        raise ValidationError(
            f"{account.client} already has the {allowed} {account.environment} keys that its plan allows. "
            "A key revoked today counts until midnight UTC."
        )


def announce_new_keys() -> None:
    """Tell workers that a key they do not know may be real, without waiting for their next poll."""
    with suppress(RedisUnavailable):
        urgent.run("SET", redis_keys.KEYS_ISSUED, secrets.token_hex(8), "EX", 60)
