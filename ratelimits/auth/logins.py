"""Tokens that stand for a key: PostgreSQL has their hashes, and each worker a copy."""

import threading
import time
from datetime import timedelta

from django.utils import timezone

from ratelimits.auth.callers import Caller
from ratelimits.core.database import take_turn
from ratelimits.core.database_health import DATABASE_OUTAGE, database_unavailable
from ratelimits.errors import Error, Refusal
from ratelimits.models.keys import digest_of
from ratelimits.models.logins import Login

MOST_PER_KEY = 10_000  # many clients log in before every call
FRESH_SECONDS, RELOAD_SECONDS = 2, 600


def record(caller: Caller, token: str, seconds: float) -> None:
    """Call it in a transaction."""
    take_turn("l2b:logins")
    now, digest = timezone.now(), digest_of(token)
    same = Login.objects.filter(digest=digest)
    if same.filter(expires_at__gt=now).exclude(key__account=caller.account_id).exists():
        message = "The supplier gave a token that another account is using. Ask for a login of your own."
        raise Refusal(Error.SCOPE_DENIED, message)
    too_old = Login.objects.filter(key=caller.key_id).order_by("-id")[MOST_PER_KEY - 1 :]
    same.delete()
    Login.objects.filter(pk__in=too_old).delete()
    expires_at = now + timedelta(seconds=seconds)
    Login.objects.create(key_id=caller.key_id, digest=digest, key_digest=caller.digest, expires_at=expires_at)


class KnownLogins:
    """Logins are too frequent for a `ConfigCache`, so a worker reads only the new ones."""

    def __init__(self) -> None:
        self.version = 0  # it rises with each change
        self._tokens: dict[str, tuple[str, float]] = {}
        self._last_id, self._reload_at, self._fresh_until = 0, 0.0, 0.0
        self._loading = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._tokens)

    def key_of(self, digest: str, now: float) -> str:
        """The digest of the secret that the token stands for, or ""."""
        key_digest, expiry = self._tokens.get(digest, ("", 0))
        return key_digest if now < expiry else ""

    @property
    def may_be_behind(self) -> bool:
        """Each login is announced in Redis, but an announcement can be lost."""
        return time.monotonic() >= self._fresh_until

    def catch_up_or_refuse(self) -> None:
        try:
            self._catch_up()
        except DATABASE_OUTAGE as error:
            raise database_unavailable() from error

    def _catch_up(self) -> None:
        with self._loading:
            # Starting again now and then drops those that are gone.
            is_afresh = time.monotonic() >= self._reload_at
            new = Login.objects.filter(
                pk__gt=0 if is_afresh else self._last_id, expires_at__gt=timezone.now()
            )
            rows = list(new.order_by("pk").values_list("pk", "digest", "key_digest", "expires_at"))
            tokens = {
                digest: (key_digest, expires_at.timestamp()) for _, digest, key_digest, expires_at in rows
            }
            if is_afresh:
                self._tokens, self._last_id, self._reload_at = tokens, 0, time.monotonic() + RELOAD_SECONDS
            else:
                self._tokens.update(tokens)
            if rows:
                self._last_id = rows[-1][0]
            self._fresh_until = time.monotonic() + FRESH_SECONDS
            self.version += bool(rows) or is_afresh


known = KnownLogins()
