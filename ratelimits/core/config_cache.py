"""Configuration copied into each worker's memory, so that requests run no SQL.

Triggers give a topic a new revision whenever one of its tables changes, by any means. A background
thread polls the revisions and swaps in a fresh copy.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection

from ratelimits.core import background
from ratelimits.errors import Error, Refusal
from ratelimits.models import Revision

logger = logging.getLogger("l2b.database")

T = TypeVar("T")

DATABASE_OUTAGE = (OperationalError, InterfaceError, InternalError)  # the last is for a read-only server
HANGING_AFTER_SECONDS = 2


def database_unavailable() -> Refusal:
    return Refusal(
        Error.SERVICE_UNAVAILABLE,
        "This call needs a database that is briefly unavailable. Nothing was done; retry shortly.",
        retry_after=5,
    )


class ConfigCache(Generic[T]):
    def __init__(self, topic: str, load: Callable[[], T]) -> None:
        self.topic = topic
        self._load = load
        self._revision: int | None = None
        self._loading = threading.Lock()
        watcher.mirrors.append(self)

    @cached_property
    def current(self) -> T:
        """The latest copy. Only a worker's very first read goes to the database."""
        return self.refreshed_or_refuse()

    def refreshed(self) -> T:
        """A copy that holds everything committed before this call."""
        return self.catch_up(Revision.objects.by_topic().get(self.topic, 0))

    def refreshed_or_refuse(self) -> T:
        if watcher.database_is_down:
            raise database_unavailable()
        try:
            return self.refreshed()
        except DATABASE_OUTAGE as error:
            raise database_unavailable() from error

    def catch_up(self, revision: int) -> T:
        with self._loading:
            if revision != self._revision:
                self.current = self._load()
                self._revision = revision
            return self.current


class Watcher:
    def __init__(self) -> None:
        self.mirrors: list[ConfigCache[Any]] = []
        self._failing = False
        self._unloadable: dict[str, int] = {}
        self._asked_at: float | None = None

    @property
    def database_is_down(self) -> bool:
        """What the last poll found, so that a request need not wait to learn it again."""
        asked_at = self._asked_at
        return self._failing or (asked_at is not None and time.monotonic() - asked_at > HANGING_AFTER_SECONDS)

    def poll(self) -> None:
        try:
            revisions = self._ask()
            self._failing = False
            for mirror in self.mirrors:
                self._refresh(mirror, revisions.get(mirror.topic, 0))
        except DATABASE_OUTAGE as error:
            if not self._failing:
                logger.error("PostgreSQL failed, so this worker keeps the configuration it has: %s", error)
            self._failing = True
            connection.close()

    def _refresh(self, mirror: ConfigCache[Any], revision: int) -> None:
        try:
            mirror.catch_up(revision)
        except DATABASE_OUTAGE:
            raise
        except Exception:
            # One topic that cannot be loaded must not keep revocations from arriving.
            if self._unloadable.get(mirror.topic) != revision:
                logger.exception(
                    "The %s could not be loaded, so this worker keeps those it has.", mirror.topic
                )
            self._unloadable[mirror.topic] = revision

    def _ask(self) -> dict[str, int]:
        self._asked_at = time.monotonic()
        try:
            return Revision.objects.by_topic()
        finally:
            self._asked_at = None


watcher = Watcher()
background.every(0.4, watcher.poll)
