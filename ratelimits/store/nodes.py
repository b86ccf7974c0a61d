"""Connections to one Redis server, kept here because a checkout from a pool costs more than a call."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hiredis import pack_command
from redis.backoff import NoBackoff
from redis.exceptions import AskError, NoScriptError, RedisError
from redis.retry import Retry

from ratelimits.store.commands import Command, Script

# A connection idle for longer may have been closed by the server, so it is checked before use.
TRUSTED_IDLE_SECONDS = 1.0


class Node:
    def __init__(self, pool: Any, timeout: float, *, address: tuple[str, int] | None = None) -> None:
        """Connects as `pool` would or, for a member of a cluster, as it would at `address`."""
        # Maintenance notifications need RESP3, and would stretch the timeout.
        theirs = {name: value for name, value in pool.connection_kwargs.items() if "maint" not in name}
        self._connection_class = pool.connection_class
        self._options = theirs | {
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            "retry": Retry(NoBackoff(), 0),
            "decode_responses": False,
            "protocol": 2,
        }
        if address:
            self._options["host"], self._options["port"] = address
        self._is_in_cluster = address is not None
        self._idle: deque[tuple[Any, float]] = deque()

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """In a cluster, a command that belongs elsewhere gets its redirection as its reply."""
        now = time.monotonic()
        try:
            connection, last_used = self._idle.pop()
            if now - last_used > TRUSTED_IDLE_SECONDS:
                connection.can_read()
        except (IndexError, RedisError):
            connection = self._connection_class(**self._options)
            connection.connect()
        try:
            replies = self._converse(connection, commands)
        except RedisError:
            connection.disconnect()
            raise
        self._idle.append((connection, now))
        return replies

    def ping(self) -> None:
        self.exchange([("PING",)])

    def disconnect(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].disconnect()

    def _converse(self, connection: Any, commands: Sequence[Command]) -> list[Any]:
        packed = b"".join(map(pack_command, commands))  # type: ignore[arg-type]
        connection.send_packed_command([packed], check_health=False)
        replies: list[Any] = []
        unknown_scripts = []
        for position in range(len(commands)):
            try:
                replies.append(connection.read_response())
            except NoScriptError:
                replies.append(None)
                unknown_scripts.append(position)
            except AskError as redirection:
                if not self._is_in_cluster:
                    raise
                replies.append(redirection)
        if unknown_scripts:
            # These did not run, so sending them again is safe.
            again = self._converse(connection, [Script.in_full(commands[at]) for at in unknown_scripts])
            for position, reply in zip(unknown_scripts, again, strict=True):
                replies[position] = reply
        return replies
