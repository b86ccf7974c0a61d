"""Writes that wait for PostgreSQL.

Each is held both in its worker and in Redis, so that a killed worker or an emptied Redis loses none. Both
copies may then be written, so writing an entry twice must be harmless.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from django.db import Error as DatabaseError
from django.db import connection, transaction

from ratelimits.core import database_health
from ratelimits.core.database import short_transaction, take_turn
from ratelimits.core.database_health import DATABASE_OUTAGE
from ratelimits.core.redis import RedisUnavailable, background_redis, request_redis

logger = logging.getLogger("l2b.ledger")

WRITTEN_AT_ONCE = 50
STATEMENT_SECONDS = 10


class Backlog:
    def __init__(self, key: str, write: Callable[[bytes], bool]) -> None:
        """`write` returns False if it did not find the row that the entry is about."""
        self._key = key
        self._write = write
        self.forget()

    def forget(self) -> None:
        self.is_stuck = False  # PostgreSQL refused this worker's latest try, so calls need not wait to ask
        self._held: dict[bytes, None] = {}  # in order
        self._unmatched: set[bytes] = set()
        self._refused: set[bytes] = set()
        self._missed_a_copy = threading.Event()

    def __bool__(self) -> bool:
        """Whether anything may be waiting, in any worker."""
        try:
            return len(self._held) > len(self._unmatched) or bool(request_redis.run("EXISTS", self._key))
        except RedisUnavailable:
            return True

    def add(self, entry: bytes) -> None:
        self._held[entry] = None
        try:
            request_redis.run("RPUSH", self._key, entry)
        except RedisUnavailable:
            self._missed_a_copy.set()

    def catch_up(self) -> None:
        """Write what this worker holds or, failing that, see that Redis still has its copy."""
        if not self._held:
            self.is_stuck = False
            return
        with suppress(RedisUnavailable):
            self._renew_copies()
        if not database_health.is_down():
            try:
                with closing(connection):
                    self.write_all()
            except DatabaseError:
                self.is_stuck = True
            else:
                self.is_stuck = False

    def write_all(self) -> None:
        held = list(self._held)
        with suppress(RedisUnavailable):
            self._write_from_redis()
        for start in range(0, len(held), WRITTEN_AT_ONCE):
            with short_transaction(STATEMENT_SECONDS):
                take_turn(self._key)
                written = self._write_each(held[start : start + WRITTEN_AT_ONCE])
            for entry, was_found in written.items():
                self._release(entry, was_found)

    def _renew_copies(self) -> None:
        held = list(self._held)
        # An emptied Redis has lost the oldest, and one that failed over the newest.
        ends = background_redis.exchange([("LPOS", self._key, entry) for entry in held[:1] + held[-1:]])
        if None in ends or self._missed_a_copy.is_set():
            present = set(background_redis.run("LRANGE", self._key, 0, -1))
            background_redis.exchange([("RPUSH", self._key, entry) for entry in held if entry not in present])
            if len(self._held) == len(held):
                self._missed_a_copy.clear()

    def _write_from_redis(self) -> None:
        refused = 0
        while True:
            with short_transaction(STATEMENT_SECONDS):
                # Otherwise a slow writer could repeat a payment's start after another had written its end.
                take_turn(self._key)
                waiting = background_redis.run("LRANGE", self._key, refused, refused + WRITTEN_AT_ONCE - 1)
                written = self._write_each(waiting)
            if not waiting:
                return
            refused += sum(entry not in written for entry in waiting)
            background_redis.exchange(
                [("LREM", self._key, 1, entry) for entry in waiting if entry in written]
            )

    def _write_each(self, entries: Sequence[bytes]) -> dict[bytes, bool]:
        """One that PostgreSQL refuses for a reason of its own is left out, and holds up no other."""
        written = {}
        for entry in entries:
            try:
                with transaction.atomic():
                    written[entry] = self._write(entry)
            except DATABASE_OUTAGE:
                raise
            except DatabaseError as error:
                if entry not in self._refused:
                    logger.error("PostgreSQL refuses %s, so it goes on waiting: %s", entry.decode(), error)
                self._refused.add(entry)
        return written

    def _release(self, entry: bytes, was_found: bool) -> None:
        # What it is about may be held by a worker whose turn is yet to come, so it gets one more round.
        if was_found or entry in self._unmatched:
            self._held.pop(entry, None)
            self._unmatched.discard(entry)
            self._refused.discard(entry)
        else:
            self._unmatched.add(entry)
