"""Running a call once for each Idempotency-Key: claim the key, run outside any transaction, then store."""

import logging
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from l2b.formats.messages import Reply
from l2b.formats.responses import is_heavy
from l2b.gate import findings
from l2b.gate.needs import Database, Steps, computed
from l2b.gate.values import Admitted, Call, Ending, Hold
from l2b.reuse import fingerprints
from l2b.reuse.stored import StoredResponse
from ratelimits.auth.callers import Caller
from ratelimits.core import database_health
from ratelimits.core.buffers import Buffer
from ratelimits.core.clock import as_datetime
from ratelimits.core.database import promptly, short_transaction
from ratelimits.errors import Error, NotSent, Refusal
from ratelimits.models import Account
from ratelimits.models.idempotency import KEY_LENGTH, IdempotencyRecord

logger = logging.getLogger("l2b.idempotency")

NOT_REPLAYED = (b"content-length", b"set-cookie", b"date")
UPSTREAM_KEYS = uuid.UUID("7c0e5a0c-3f0b-4d4e-9a57-6b1f2c8d94e3")


def key_of(meta: Mapping[str, Any], *, required: bool) -> str:
    """The request's key, or "" if it may go without."""
    key: str = meta.get("HTTP_IDEMPOTENCY_KEY", "").strip()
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


def claim(call: Call, admitted: Admitted, held: list[Hold]) -> Steps[Ending | None]:
    """None if the key is now this call's. Otherwise the original response, or a refusal."""
    request, body, key, now = (
        call.request,
        admitted.facts.body,
        admitted.idempotency_key,
        as_datetime(call.started),
    )
    sameness = call.endpoint.sameness
    if sameness.format == "json":
        # A JSON client can repeat its body exactly, but a SOAP client stamps each message anew.
        sameness = sameness._replace(ignore=frozenset())
    mine = Claim(
        IdempotencyRecord(
            account_id=call.caller.account_id,
            key=key,
            upstream_key=_unique_to(call.caller, key) if call.endpoint.shares_account else "",
            attempt_id=uuid.uuid4() if call.endpoint.booking else None,
            endpoint=f"{request.method} {request.route}",
            fingerprint=(yield from computed(body.is_heavy, fingerprints.of, request, body, sameness)),
            started_at=now,
            answer_due=now + timedelta(seconds=call.endpoint.answer_seconds),
        )
    )
    try:
        holder = yield Database(mine.take)
        if holder.pk == mine.record.pk:
            held.append(mine)
            return None
        is_same = bytes(holder.fingerprint) == mine.record.fingerprint or bytes(holder.fingerprint) in (
            yield from computed(body.is_heavy, fingerprints.former, request, body, sameness)
        )
        original = _original_response(holder, is_same)
    except Refusal as refusal:
        return Ending(Reply.refusing(refusal))
    reply = yield from computed(
        original.is_heavy, original.reply_to, request, {"idempotent-replayed": "true"}
    )
    return Ending(
        reply,
        findings=(
            yield from computed(is_heavy(reply), findings.of_replay, findings.Asked.of(call, admitted), reply)
        ),
    )


def _original_response(holder: IdempotencyRecord, is_same_request: bool) -> StoredResponse:
    if not is_same_request:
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
    return StoredResponse(holder.status, holder.headers, stored_at=0, body=bytes(holder.body))


@dataclass
class Claim:
    record: IdempotencyRecord
    may_be_stored: bool = False

    def take(self) -> IdempotencyRecord:
        """The record that holds the key, which is this one's if it was free."""
        try:
            return promptly(self._insert_or_find)
        except DatabaseError as error:
            logger.error("PostgreSQL failed, so a call with an Idempotency-Key is refused: %s", error)
            if self.may_be_stored:
                waiting.add(self._withdraw)
            raise database_health.database_unavailable() from error

    def release(self, ending: Ending) -> Steps[None]:
        """A 500 that the handler chose to send is an answer. One made from its failure is not."""
        reply, mine = ending.reply, IdempotencyRecord.objects.filter(pk=self.record.pk)
        is_turned_away = reply.status == 429 and not ending.sale.is_inconclusive
        change: Callable[[], int]
        if not ending.went_live or is_turned_away or isinstance(reply.refusal, NotSent):
            change = mine.free
        elif reply.has_failed and reply.status >= 500:
            change = partial(mine.update, answer_due=timezone.now())
        else:
            stored = StoredResponse.of(reply, 0, lambda name: name not in NOT_REPLAYED)
            change = partial(mine.answer, stored.status, stored.headers, stored.body)
        yield Database(partial(_write, change))

    def _insert_or_find(self) -> IdempotencyRecord:
        record = self.record
        holders = IdempotencyRecord.objects.filter(account_id=record.account_id, key=record.key)
        # It goes round again only if the holder has expired, or was freed between the two queries.
        while True:
            IdempotencyRecord.objects.bulk_create([record], ignore_conflicts=True)
            holder = holders.first()
            if holder and not holder.has_expired(timezone.now()):
                self.may_be_stored = True
                return holder
            holders.expired().delete()

    def _withdraw(self) -> int:
        """For a claim whose commit got no answer. Inserting it again waits for that commit to land."""
        if Account.objects.filter(pk=self.record.account_id).exists():
            IdempotencyRecord.objects.bulk_create([self.record], ignore_conflicts=True)
        return IdempotencyRecord.objects.filter(pk=self.record.pk).free()


def _write(change: Callable[[], int]) -> None:
    try:
        promptly(change)
    except DatabaseError as error:
        logger.error("PostgreSQL failed, so the end of an idempotent call waits in this worker: %s", error)
        waiting.add(change)


def _write_waiting(changes: list[Callable[[], int]]) -> None:
    written = 0
    if changes and not database_health.is_down():
        with suppress(DatabaseError), closing(connection):
            for change in changes:
                with short_transaction():
                    change()
                written += 1
    # The one that failed goes to the back, so that it holds up no other.
    for change in changes[written + 1 :] + changes[written : written + 1]:
        waiting.add(change)


# The ends of claims that PostgreSQL could not take. If this worker dies first, their outcome is unknown.
waiting = Buffer(_write_waiting)
