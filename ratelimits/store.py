"""Talking to Redis: any number of commands in one round trip, never retried.

A retry could run a script twice and charge twice. Connections are made from django-redis's settings but
kept here, because checking one out of its pool costs more than the call itself.
"""

import hashlib
import logging
import os
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

from django_redis import get_redis_connection
from hiredis import pack_command
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, RedisError, ResponseError
from redis.retry import Retry

from ratelimits import housekeeping
from ratelimits.conf import conf

logger = logging.getLogger("l2b.redis")

Argument = str | bytes | int | float
Command = tuple[Argument, ...]

# A connection idle for longer may have been closed by the server, so it is checked before use.
TRUSTED_IDLE_SECONDS = 1.0


class RedisUnavailable(Exception):
    """Redis gave no usable answer. The commands may or may not have run."""


class Script:
    """A Lua file in a package's `lua` folder. Calling it gives the command that runs it."""

    sources: dict[Argument, bytes] = {}

    def __init__(self, package: str, name: str) -> None:
        source = files(package).joinpath("lua", f"{name}.lua").read_bytes()
        self.sha = hashlib.sha1(source, usedforsecurity=False).hexdigest()
        self.sources[self.sha] = source

    def __call__(self, keys: Sequence[str], *arguments: Argument) -> Command:
        return ("EVALSHA", self.sha, len(keys), *keys, *arguments)


class Store:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._idle: deque[tuple[Any, float]] = deque()
        os.register_at_fork(after_in_child=self._idle.clear)

    def run(self, *command: Argument) -> Any:
        return self.exchange([command])[0]

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Send the commands together, and return their replies in order."""
        if not commands:
            return []
        connection = self._take()
        try:
            replies = _converse(connection, commands)
        except RedisError as error:
            connection.disconnect()
            self.disconnect()
            raise RedisUnavailable(str(error)) from error
        self._idle.append((connection, time.monotonic()))
        return replies

    def disconnect(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].disconnect()

    def _take(self) -> Any:
        try:
            connection, last_used = self._idle.pop()
        except IndexError:
            return self._new_connection()
        if time.monotonic() - last_used > TRUSTED_IDLE_SECONDS:
            try:
                connection.can_read()
            except RedisError:
                connection.disconnect()
        return connection

    def _new_connection(self) -> Any:
        pool: Any = get_redis_connection(conf.cache).connection_pool
        ours = {
            "socket_timeout": self.timeout,
            "socket_connect_timeout": self.timeout,
            "retry": Retry(NoBackoff(), 0),
            "decode_responses": False,
            "protocol": 2,
        }
        # Maintenance notifications need RESP3, and would stretch the timeout.
        theirs = {name: value for name, value in pool.connection_kwargs.items() if "maint" not in name}
        return pool.connection_class(**theirs | ours)


def _converse(connection: Any, commands: Sequence[Command]) -> list[Any]:
    connection.send_packed_command([b"".join(map(pack_command, commands))], check_health=False)  # type: ignore[arg-type]
    replies: list[Any] = []
    unknown_scripts = []
    for position in range(len(commands)):
        try:
            replies.append(connection.read_response())
        except NoScriptError:
            replies.append(None)
            unknown_scripts.append(position)
    if unknown_scripts:
        # These did not run, so sending them again, in full, is safe.
        in_full = [("EVAL", Script.sources[commands[at][1]], *commands[at][2:]) for at in unknown_scripts]
        for position, reply in zip(unknown_scripts, _converse(connection, in_full), strict=True):
            replies[position] = reply
    return replies


class BreakingStore(Store):
    """After one failure, fails at once until a background probe finds Redis back."""

    is_down = False

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        if self.is_down:
            raise RedisUnavailable("Redis is down.")
        try:
            return super().exchange(commands)
        except RedisUnavailable as error:
            logger.error("Redis failed, so requests pass on local limits: %s", error)
            # An error reply came quickly and may concern one account alone: no reason to stop asking.
            self.is_down = not isinstance(error.__cause__, ResponseError)
            raise

    def probe(self) -> None:
        if self.is_down:
            with suppress(RedisUnavailable):
                super().exchange([("PING",)])
                self.is_down = False
                logger.warning("Redis is back.")


urgent = BreakingStore(timeout=0.2)  # while a request waits
patient = Store(timeout=10)  # everything else

housekeeping.every(0.5, urgent.probe)
