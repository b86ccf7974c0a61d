"""Connections to one Redis server.

redis-py's connections are used without its pool and client, which cost more than Redis spends on a call.
"""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hiredis import pack_command
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from ratelimits.core.compat import forget_tls_errors
from ratelimits.core.redis.commands import Command, Packed, Script, checked

# A connection idle for longer may have been closed by the server, so it is checked before use.
TRUSTED_IDLE_SECONDS = 1.0


class Link:
    __slots__ = ("connection", "last_used")

    def __init__(self, connection: Any) -> None:
        connection.connect()
        self.connection = connection
        self.last_used = 0.0

    def converse(self, commands: Sequence[Command]) -> list[Any]:
        """An error reply is returned as an exception."""
        wire = [each.wire if type(each) is Packed else pack_command(each) for each in commands]  # type: ignore[arg-type]
        self.connection.send_packed_command([b"".join(wire)], check_health=False)
        replies, read = [], self.connection.read_response
        for _ in commands:
            try:
                replies.append(read())
            except exceptions.ResponseError as error:
                replies.append(error)
        return replies


class Attempt:
    """To connect. Those who wait for it share its failure, so that none waits out a timeout of its own."""

    error: exceptions.RedisError | None = None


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
            "protocol": 2,
            "decode_responses": False,
        }
        if address:
            self._options["host"], self._options["port"] = address
        self._idle: deque[Link] = deque()
        self._connecting: Attempt | None = None
        self._changed = threading.Condition()

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """A command that Redis refuses, or in a cluster redirects, gets the error as its reply."""
        now, idle = time.monotonic(), self._idle
        try:
            link = self._idle_link(now) or self._next_link(now)
            replies = link.converse(commands)
        except exceptions.RedisError:
            forget_tls_errors()
            raise
        # Only a link that ended its conversation cleanly is kept.
        link.last_used = now
        idle.append(link)
        if self._connecting:
            with self._changed:
                self._changed.notify()
        if exceptions.NoScriptError in map(type, replies):
            self._run_unknown_scripts(commands, replies)
        return replies

    def ping(self) -> None:
        checked(self.exchange([("PING",)]))

    def a_key_on_each(self, prefix: str) -> list[str]:
        return [prefix]

    def disconnect(self) -> None:
        # Links that are in use go back to the old queue, and so are dropped too.
        idle, self._idle = self._idle, deque()
        with suppress(IndexError):
            while True:
                idle.pop().connection.disconnect()

    def _idle_link(self, now: float) -> Link | None:
        while True:
            try:
                link = self._idle.pop()
                if now - link.last_used > TRUSTED_IDLE_SECONDS:
                    link.connection.can_read()
                return link
            except IndexError:
                return None
            except exceptions.RedisError:
                forget_tls_errors()

    def _next_link(self, now: float) -> Link:
        """One thread connects at a time, and the rest take the first link that is free.

        A TLS handshake costs as much as hundreds of calls, so a crowd of them would outlast the timeout.
        """
        with self._changed:
            while (link := self._idle_link(now)) is None and (attempt := self._connecting):
                self._changed.wait()
                if attempt.error:
                    raise exceptions.ConnectionError(str(attempt.error))
            if link:
                return link
            attempt = self._connecting = Attempt()
        try:
            return Link(self._connection_class(**self._options))
        except exceptions.RedisError as error:
            attempt.error = error
            raise
        finally:
            with self._changed:
                self._connecting = None
                self._changed.notify_all()

    def _run_unknown_scripts(self, commands: Sequence[Command], replies: list[Any]) -> None:
        # A script that the server did not know did not run, so sending it again is safe.
        unknown = [at for at, reply in enumerate(replies) if isinstance(reply, exceptions.NoScriptError)]
        again = self.exchange([Script.in_full(commands[at]) for at in unknown])
        for position, reply in zip(unknown, again, strict=True):
            replies[position] = reply
