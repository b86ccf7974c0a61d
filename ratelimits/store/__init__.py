"""Talking to Redis: any number of commands in one round trip, never retried.

A retry could run a script twice and charge twice.
"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from django_redis import get_redis_connection
from redis.exceptions import ClusterDownError, RedisError, ResponseError

from ratelimits import housekeeping
from ratelimits.conf import Setting, Settings
from ratelimits.conf import conf as ratelimits_conf
from ratelimits.store.cluster import Cluster
from ratelimits.store.commands import Argument, Command, Packed, Script
from ratelimits.store.nodes import Node

__all__ = ["Argument", "Command", "Packed", "RedisUnavailable", "Script", "Store", "patient", "urgent"]

logger = logging.getLogger("l2b.redis")


class StoreSettings(Settings):
    redis_cluster = Setting[list[str]]([])


conf = StoreSettings()


class RedisUnavailable(Exception):
    """Redis gave no usable answer. The commands may or may not have run."""


class Store:
    is_down = False

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        os.register_at_fork(after_in_child=self.disconnect)

    @cached_property
    def _servers(self) -> Node | Cluster:
        if conf.redis_cluster:
            return Cluster(conf.redis_cluster, self.timeout)
        return Node(get_redis_connection(ratelimits_conf.cache).connection_pool, self.timeout)

    def run(self, *command: Argument) -> Any:
        return self.exchange([command])[0]

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Send the commands together, and return their replies in order."""
        if self.is_down:
            raise RedisUnavailable("Redis is down.")
        try:
            return self._servers.exchange(commands) if commands else []
        except RedisError as error:
            raise self._failure(error) from error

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
        # After a restart or a failover the other connections are stale too.
        self._servers.disconnect()
        return RedisUnavailable(str(error))


class BreakingStore(Store):
    """After one failure, fails at once until a background probe finds Redis back."""

    def probe(self) -> None:
        if self.is_down:
            with suppress(RedisUnavailable):
                self.ping()
                self.is_down = False
                logger.warning("Redis is back.")

    def _failure(self, error: RedisError) -> RedisUnavailable:
        if not self.is_down:
            logger.error("Redis failed, so requests pass on local limits: %s", error)
        # An error reply came quickly and may concern one account alone: no reason to stop asking.
        if isinstance(error, ClusterDownError) or not isinstance(error, ResponseError):
            self.is_down = True
        return super()._failure(error)


urgent = BreakingStore(timeout=0.2)  # while a request waits
patient = Store(timeout=10)  # everything else

housekeeping.every(0.5, urgent.probe)
