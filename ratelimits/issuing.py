"""Making, rotating and importing keys. What may not be done raises a ValidationError that says why."""

import re
import secrets
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, prefetch_related_objects
from django.utils import timezone

from ratelimits.auth.keyring import announcement
from ratelimits.conf import conf
from ratelimits.core import clock
from ratelimits.core.redis import RedisUnavailable, request_redis
from ratelimits.models import Account, ApiKey, Environment, Revision
from ratelimits.models.keys import digest_of

ENVIRONMENT_TAGS: dict[str, str] = {Environment.LIVE: "live", Environment.SANDBOX: "sbx"}
MAX_OVERLAP = timedelta(days=30)
FITS_IN_A_HEADER = re.compile(r"[\x20-\x7e]{1,4096}")


class IssuedKey(NamedTuple):
    key: ApiKey
    secret: str  # the whole key, which nobody can read again


class KeysNotImported(ValidationError):
    def __init__(self, problems: dict[int, str]) -> None:
        super().__init__([f"Key {position + 1}: {problem}" for position, problem in problems.items()])
        self.problems = problems  # by position, from 0


@transaction.atomic
def issue_key(
    account: Account, *, name: str = "", expires_at: datetime | None = None, signing: bool = False
) -> IssuedKey:
    # The lock keeps two requests from both taking the last place.
    Revision.objects.wait_for_other_writers()
    check_may_issue(account)
    check_expiry(expires_at)
    key = ApiKey(account=account, public_id=_new_id(), name=name, expires_at=expires_at, signing=signing)
    key.clean_fields(exclude=["account"])
    return _give_new_secret(key)


@transaction.atomic
def rotate_key(key: ApiKey, overlap: timedelta = timedelta(0)) -> IssuedKey:
    """Give the key a new secret, and let the present one work for `overlap` more. Its counters carry on."""
    if not timedelta(0) <= overlap <= MAX_OVERLAP:
        raise ValidationError(f"The overlap must be between 0 and {MAX_OVERLAP.days} days.")
    Revision.objects.wait_for_other_writers()
    key.refresh_from_db()
    if not key.is_usable:
        raise ValidationError(f"The key {key} is revoked or has expired. Make a new one.")
    key.rotated_at = timezone.now()
    key.overlap_ends_at = key.rotated_at + overlap if overlap else None
    key.previous_digest = key.digest
    key.previous_signing_secret = key.signing_secret if overlap else ""
    return _give_new_secret(key)


@transaction.atomic
def import_keys(pairs: Iterable[tuple[Account, str]]) -> list[ApiKey]:
    """Make bearer keys of partners' existing secrets, all or none. Returns those that were not yet keys."""
    given = [(account, secret.strip()) for account, secret in pairs]
    accounts = [account for account, _ in given]
    digests = [digest_of(secret) for _, secret in given]
    Revision.objects.wait_for_other_writers()
    prefetch_related_objects(accounts, "client", "plan")
    places_taken = _places_taken(accounts)
    stored = ApiKey.objects.filter(Q(digest__in=digests) | Q(previous_digest__in=digests))
    known = {digest: key for key in stored for digest in (key.digest, key.previous_digest)}

    new, problems = [], {}
    for position, ((account, secret), digest) in enumerate(zip(given, digests, strict=True)):
        try:
            if not FITS_IN_A_HEADER.fullmatch(secret):
                raise ValidationError("A secret is 1 to 4,096 printable ASCII characters, on one line.")
            if digest in known:
                _check_is_repeat(known[digest], account, digest)
                continue
            _check_has_place(account, places_taken[account.pk])
        except ValidationError as error:
            problems[position] = error.messages[0]
        else:
            known[digest] = ApiKey(account=account, public_id=_new_id(), digest=digest, name="Imported")
            new.append(known[digest])
            places_taken[account.pk] += 1
    if problems:
        raise KeysNotImported(problems)
    transaction.on_commit(announce_new_keys)
    return ApiKey.objects.bulk_create(new, batch_size=1000)


def check_may_issue(account: Account) -> None:
    _check_has_place(account, _places_taken([account])[account.pk])


def check_expiry(expires_at: datetime | None) -> None:
    if expires_at is not None and expires_at <= timezone.now():
        raise ValidationError("The expiry has already passed. Choose a later one, or none.")


def announce_new_keys() -> None:
    with suppress(RedisUnavailable):
        request_redis.run(*announcement())


def _new_id() -> str:
    return secrets.token_hex(6)


def _give_new_secret(key: ApiKey) -> IssuedKey:
    tag = ENVIRONMENT_TAGS[key.account.environment]
    secret = f"{conf.key_prefix}_{tag}_{key.public_id}_{secrets.token_hex(24)}"
    key.digest = digest_of(secret)
    key.signing_secret = secret if key.signing else ""
    key.save()
    transaction.on_commit(announce_new_keys)
    return IssuedKey(key, secret)


def _places_taken(accounts: list[Account]) -> Counter[int]:
    midnight = clock.start_of(clock.number_at(timezone.now().timestamp()))
    keys = ApiKey.objects.filter(account__in=accounts).usable_at(midnight)
    return Counter(keys.values_list("account", flat=True))


def _check_has_place(account: Account, taken: int) -> None:
    if account.environment == Environment.LIVE and not account.client.live_approved:
        raise ValidationError(f"{account.client} is not approved for live keys yet.")
    if taken >= (allowed := account.limits.max_keys):
        raise ValidationError(
            f"{account.client} already has the {allowed} {account.environment} keys that its plan allows. "
            "A key revoked today counts until midnight UTC."
        )


def _check_is_repeat(key: ApiKey, account: Account, digest: str) -> None:
    if key.account_id != account.pk:
        raise ValidationError(f"This secret also belongs to {key.account}. Each account needs its own.")
    if key.signing:
        raise ValidationError(f"This is the signing key {key}, which is never accepted as a bearer key.")
    if key.digest != digest or not key.is_usable:
        raise ValidationError(f"This secret of the key {key} was revoked or replaced, or has expired.")
