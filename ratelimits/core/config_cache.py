"""Configuration copied into each worker's memory, so that requests run no SQL.

Triggers give a topic a new revision whenever one of its tables changes, by any means. A background
thread polls the revisions and swaps in a fresh copy.
"""

import logging
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import connection

from ratelimits.core import database_health
from ratelimits.core.database_health import DATABASE_OUTAGE, database_unavailable
from ratelimits.models import Revision

logger = logging.getLogger("l2b.database")

T = TypeVar("T")

CACHES: list["ConfigCache[Any]"] = []


class ConfigCache(Generic[T]):
    def __init__(self, topic: str, load: Callable[[], T]) -> None:
        self.topic = topic
        self._load = load
        self._revision: int | None = None
        self._unloadable: int | None = None
        self._loading = threading.Lock()
        CACHES.append(self)

    @cached_property
    def current(self) -> T:
        """The latest copy. Only a worker's very first read goes to the database."""
        return self.refreshed_or_refuse()

    @property
    def is_loaded(self) -> bool:
        return "current" in self.__dict__

    def refreshed(self) -> T:
        """A copy that holds everything committed before this call."""
        return self.catch_up(Revision.objects.by_topic().get(self.topic, 0))

    def refreshed_or_refuse(self) -> T:
        if database_health.is_down():
            raise database_unavailable()
        try:
            return self.refreshed()
        except DATABASE_OUTAGE as error:
            raise database_unavailable() from error

    def follow(self, revision: int) -> None:
        try:
            self.catch_up(revision)
        except DATABASE_OUTAGE:
            raise
        except Exception:
            # One topic that cannot be loaded must not keep revocations from arriving.
            if self._unloadable != revision:
                logger.exception("The %s could not be loaded, so this worker keeps those it has.", self.topic)
            self._unloadable = revision

    def catch_up(self, revision: int) -> T:
        with self._loading:
            if revision != self._revision:
                self.current = self._load()
                self._revision = revision
            return self.current


def poll() -> None:
    try:
        with database_health.probing():
            revisions = Revision.objects.by_topic()
        for cache in CACHES:
            cache.follow(revisions.get(cache.topic, 0))
    except DATABASE_OUTAGE:
        connection.close()
