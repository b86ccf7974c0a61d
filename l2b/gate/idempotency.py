"""Running a call once for each Idempotency-Key: claim the key, run outside any transaction, then store."""

import atexit
import logging
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from l2b.counting import slots
from l2b.reuse import stored
from l2b.gate.state import CallState
from ratelimits.core import background
from ratelimits.auth.callers import Caller
from ratelimits.core.database import promptly
from ratelimits.core.database import short_transaction
from ratelimits.errors import Error, Refusal
from ratelimits.core.config_cache import database_unavailable
from ratelimits.core.config_cache import watcher
from ratelimits.models import Account
from ratelimits.models.idempotency import KEY_LENGTH, IdempotencyRecord

logger = logging.getLogger("l2b.idempotency")

NOT_REPLAYED = ("content-length", "set-cookie")
UPSTREAM_KEYS = uuid.UUID("7c0e5a0c-3f0b-4d4e-9a57-6b1f2c8d94e3")


def key_of(request: HttpRequest, *, required: bool) -> str:
    """The request's key, or "" if it may go without."""
    key: str = request.META.get("HTTP_IDEMPOTENCY_KEY", "").strip()
    if not key:
        if required:
            raise Refusal(
                Error.IDEMPOTENCY_KEY_REQUIRED,
                "This call needs an Idempotency-Key header. Send a unique string, and the same one to retry.",
            )
        return ""
    key = _unquoted(key)
    if not 0 < len(key) <= KEY_LENGTH or "\0" in key:
        raise Refusal(
            Error.IDEMPOTENCY_KEY_INVALID,
            f"An Idempotency-Key has 1 to {KEY_LENGTH} characters, none of them NUL. A UUID is a good one.",
        )
    return key


def for_shared_account(caller: Caller, header: str) -> str:
    """The header for an upstream to which all partners are one, so that none gets another's response."""
    key = _unquoted(header)
    unique = _unique_to(caller, key)
    return unique if key == header else f'"{unique}"'


def _unique_to(caller: Caller, key: str) -> str:
    # A UUID is the one form of key that every upstream takes.
    return str(uuid.uuid5(UPSTREAM_KEYS, f"{caller.client} {caller.environment} {key}"))


def _unquoted(key: str) -> str:
    """The IETF's draft writes the key as a quoted string, and most clients write it bare."""
    if len(key) > 1 and key[0] == key[-1] == '"':
        return key[1:-1].replace('\\"', '"').replace("\\\\", "\\")
    return key


class Claim:
    """Once taken, it must be answered, freed or abandoned."""

    def __init__(self, call: CallState, key: str) -> None:
        self.request, now = call.request, slots.as_datetime(call.now)
        self.record = IdempotencyRecord(
            account_id=call.caller.account_id,
            key=key,
            upstream_key=_unique_to(call.caller, key) if call.endpoint.shares_account else "",
            endpoint=_route_of(call),
            fingerprint=stored.fingerprint(call.request),
            started_at=now,
            answer_due=now + timedelta(seconds=call.endpoint.answer_seconds),
        )
        self._mine = IdempotencyRecord.objects.filter(pk=self.record.pk)
        self._may_be_stored = False

    def take(self) -> HttpResponse | None:
        """None if the key is now this call's. Otherwise the original response, or a refusal."""
        if watcher.database_is_down:
            raise database_unavailable()
        try:
            holder = promptly(self._insert_or_find)
        except DatabaseError as error:
            logger.error("PostgreSQL failed, so a call with an Idempotency-Key is refused: %s", error)
            if self._may_be_stored:
                _waiting.append(self._withdraw)
            raise database_unavailable() from error
        return None if holder.pk == self.record.pk else self._replay(holder)

    def _insert_or_find(self) -> IdempotencyRecord:
        record = self.record
        holders = IdempotencyRecord.objects.filter(account_id=record.account_id, key=record.key)
        # It goes round again only if the holder has expired, or was freed between the two queries.
        while True:
            IdempotencyRecord.objects.bulk_create([record], ignore_conflicts=True)
            holder = holders.first()
            if holder and not holder.has_expired(timezone.now()):
                self._may_be_stored = True
                return holder
            holders.expired().delete()

    def _withdraw(self) -> int:
        """For a claim whose commit got no answer. Inserting it again waits for that commit to land."""
        if Account.objects.filter(pk=self.record.account_id).exists():
            IdempotencyRecord.objects.bulk_create([self.record], ignore_conflicts=True)
        return self._mine.free()

    def _replay(self, holder: IdempotencyRecord) -> HttpResponse:
        fingerprint = bytes(holder.fingerprint)
        is_same = fingerprint == self.record.fingerprint
        if not (is_same or fingerprint in stored.former_fingerprints(self.request)):
            raise Refusal(
                Error.IDEMPOTENCY_KEY_REUSED,
                "This Idempotency-Key was used for a different request. Repeat that one exactly, or use a "
                "new key for a new one.",
            )
        if holder.is_overdue(timezone.now()):
            raise Refusal(
                Error.IDEMPOTENCY_OUTCOME_UNKNOWN,
                "The first call with this Idempotency-Key ended without an answer, and may have taken "
                "effect. Do not repeat it under a new key: ask the operator to resolve this one.",
            )
        if holder.status is None:
            raise Refusal(
                Error.IDEMPOTENCY_IN_PROGRESS,
                "The first call with this Idempotency-Key is still running. Retry shortly with the same key.",
                retry_after=1,
            )
        original = stored.StoredResponse(holder.status, holder.headers, stored_at=0, body=bytes(holder.body))
        response = original.response_to(self.request)
        response["Idempotent-Replayed"] = "true"
        return response

    def answer(self, response: Any) -> None:
        if response.streaming:
            body = b"".join(response)
            response.streaming_content = [body]
        else:
            body = response.content
        headers = {name: value for name, value in response.items() if name.lower() not in NOT_REPLAYED}
        status = response.status_code
        _write(lambda: self._mine.answer(status, headers, body))

    def free(self) -> None:
        _write(self._mine.free)

    def abandon(self) -> None:
        now = timezone.now()
        _write(lambda: self._mine.update(answer_due=now))


def _route_of(call: CallState) -> str:
    """Tells ops what kind of call this was, with nothing that the partner wrote."""
    request = call.request
    if match := request.resolver_match:
        return f"{request.method} /{match.route}"
    names = {value: f"{{{name}}}" for name, value in call.path.items()}
    return f"{request.method} {'/'.join(names.get(part, part) for part in request.path_info.split('/'))}"


# The ends of claims that PostgreSQL could not take. If this worker dies first, their outcome is unknown.
_waiting: deque[Callable[[], int]] = deque()


def _write(change: Callable[[], int]) -> None:
    try:
        promptly(change)
    except DatabaseError as error:
        logger.error("PostgreSQL failed, so the end of an idempotent call waits in this worker: %s", error)
        _waiting.append(change)


def write_waiting() -> None:
    if not _waiting or watcher.database_is_down:
        return
    with suppress(DatabaseError), closing(connection):
        for _ in range(len(_waiting)):
            # It goes to the back first, so that one which PostgreSQL keeps refusing holds up no other.
            change = _waiting[0]
            _waiting.rotate(-1)
            with short_transaction():
                change()
            _waiting.remove(change)


background.every(1, write_waiting)
atexit.register(write_waiting)
background.after_fork(_waiting.clear)
