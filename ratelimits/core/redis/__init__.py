"""Talking to Redis: any number of commands in one round trip, never retried.

A retry could run a script twice and charge twice.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, cast

from django_redis import get_redis_connection
from redis.exceptions import ClusterDownError, OutOfMemoryError, RedisError, ResponseError

from ratelimits.conf import Setting, Settings
from ratelimits.conf import conf as ratelimits_conf
from ratelimits.core import background, redis_keys
from ratelimits.core.redis.cluster import Cluster
from ratelimits.core.redis.commands import Argument, Command, Packed, Script, checked
from ratelimits.core.redis.nodes import Node

__all__ = [
    "Argument",
    "Command",
    "Packed",
    "RedisUnavailable",
    "Script",
    "Store",
    "background_redis",
    "request_redis",
]

logger = logging.getLogger("l2b.redis")

PROBE = Script.load("ratelimits", "probe")
# A full Redis gains a few bytes whenever a key expires, and the next calls would use them up.
ROOM_TO_RECOVER = 4 * 1024 * 1024


class StoreSettings(Settings):
    redis_cluster = Setting[list[str]]([])


conf = StoreSettings()


class RedisUnavailable(Exception):
    """Redis gave no usable answer. The commands may or may not have run."""


class Store:
    is_down = False
    cause = "Redis is down."

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        background.after_fork(self.disconnect)

    @cached_property
    def _servers(self) -> Node | Cluster:
        servers = (
            Cluster(conf.redis_cluster, self.timeout)
            if conf.redis_cluster
            else Node(get_redis_connection(ratelimits_conf.cache).connection_pool, self.timeout)
        )
        # A worker's first calls may get here together, and must share their connections.
        return cast(Node | Cluster, self.__dict__.setdefault("_servers", servers))

    def run(self, *command: Argument) -> Any:
        return self.exchange([command])[0]

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Send the commands together, and return their replies in order."""
        if self.is_down:
            raise RedisUnavailable(self.cause)
        try:
            return checked(self._servers.exchange(commands)) if commands else []
        except RedisError as error:
            raise self._failure(error) from error

    def exchange_for_many(self, batches: Sequence[Collection[Command]]) -> list[list[Any] | None]:
        """Several callers' commands in one round trip. Each gets its replies, or None if any failed."""
        try:
            if self.is_down:
                return [None] * len(batches)
            replies = iter(self._servers.exchange([command for batch in batches for command in batch]))
        except RedisError as error:
            self._failure(error)
            return [None] * len(batches)
        return [self._unless_refused(list(islice(replies, len(batch)))) for batch in batches]

    def _unless_refused(self, replies: list[Any]) -> list[Any] | None:
        try:
            return checked(replies)
        except RedisError as error:
            self._failure(error)
            return None

    def ping(self) -> None:
        """Raises unless every server that holds keys answers."""
        try:
            self._servers.ping()
        except RedisError as error:
            raise self._failure(error) from error

    def disconnect(self) -> None:
        """Close every connection. The next call reads the settings afresh."""
        if servers := self.__dict__.pop("_servers", None):
            servers.disconnect()

    def _failure(self, error: RedisError) -> RedisUnavailable:
        # After a restart or a failover the other connections are stale too. A full Redis keeps its own:
        # closing them would free their buffers, and it would seem to have room until they were back.
        if not isinstance(error, OutOfMemoryError):
            self._servers.disconnect()
        return RedisUnavailable(str(error))


class BreakingStore(Store):
    """After one failure, fails at once until a background probe finds that Redis takes writes again."""

    def check(self) -> None:
        """Raises unless every server would take a write."""
        if self.is_down:
            raise RedisUnavailable(self.cause)
        try:
            self._try_writing()
        except RedisError as error:
            raise self._outage(error) from error

    def probe(self) -> None:
        if not self.is_down:
            return
        try:
            self._servers.ping()
            self._try_writing(ROOM_TO_RECOVER)
        except RedisError as error:
            self.cause = str(super()._failure(error))
        else:
            self.is_down = False
            logger.warning("Redis is back.")

    def _try_writing(self, room: int = 0) -> None:
        for key in self._servers.a_key_on_each(redis_keys.PROBE):
            write = Script.in_full(PROBE([key]))
            commands = [("SETRANGE", key, room, "."), write, ("DEL", key)] if room else [write]
            checked(self._servers.exchange(commands))

    def _failure(self, error: RedisError) -> RedisUnavailable:
        # An error reply came quickly and may concern one account alone: no reason to stop asking.
        if isinstance(error, ResponseError) and not isinstance(error, (ClusterDownError, OutOfMemoryError)):
            with suppress(RedisError):
                self._try_writing()
                logger.error("Redis refused a command: %s", error)
                return RedisUnavailable(str(error))
        return self._outage(error)

    def _outage(self, error: RedisError) -> RedisUnavailable:
        if not self.is_down:
            self.cause, self.is_down = str(error), True
            logger.error("Redis failed, so requests pass on local limits: %s", error)
        return super()._failure(error)


request_redis = BreakingStore(timeout=0.2)  # while a request waits
background_redis = Store(timeout=10)  # everything else
