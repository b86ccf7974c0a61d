"""Connections to one Redis server.

redis-py connects, authenticates and finds a Sentinel's master. After that hiredis reads and writes the
socket directly: redis-py's pool and per-reply layers cost more than Redis spends on a call.
"""

import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import hiredis
from hiredis import pack_command
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import DefaultParser
from redis.retry import Retry

from ratelimits.core.redis.commands import Command
from ratelimits.core.redis.commands import Packed
from ratelimits.core.redis.commands import Script

# A connection idle for longer may have been closed by the server, so it is checked before use.
TRUSTED_IDLE_SECONDS = 1.0
# Python allocates what a read asks for, and a small block is much cheaper.
USUAL_REPLY_BYTES, LONG_REPLY_BYTES = 400, 64 * 1024
INCOMPLETE = object()


class Link:
    __slots__ = ("_reader", "_socket", "connection", "last_used")

    def __init__(self, connection: Any, timeout: float) -> None:
        connection.connect()
        self.connection = connection
        self.last_used = 0.0
        self._socket = connection._sock
        self._reader = hiredis.Reader(replyError=DefaultParser.parse_error, notEnoughData=INCOMPLETE)
        # Python keeps a timeout by polling before each read and write. The kernel keeps one for free,
        # but only for a plain socket: TLS and green sockets wait in their own ways.
        if type(self._socket) is socket.socket and socket.socket.__module__ == "socket":
            self._socket.settimeout(None)
            for direction in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                timeval = struct.pack("ll", *divmod(int(timeout * 1_000_000), 1_000_000))
                self._socket.setsockopt(socket.SOL_SOCKET, direction, timeval)

    def converse(self, commands: Sequence[Command]) -> list[Any]:
        """An error reply is returned as an exception."""
        reader = self._reader
        replies: list[Any] = []
        wire = []
        for command in commands:
            wire.append(command.wire if type(command) is Packed else pack_command(command))  # type: ignore[arg-type]
        self._socket.sendall(b"".join(wire))
        size = USUAL_REPLY_BYTES
        while len(replies) < len(commands):
            received, size = self._socket.recv(size), LONG_REPLY_BYTES
            if not received:
                raise exceptions.ConnectionError("Redis closed the connection.")
            reader.feed(received)
            while (reply := reader.gets()) is not INCOMPLETE:
                replies.append(reply)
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
        self._timeout = timeout
        self._options = theirs | {
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            "retry": Retry(NoBackoff(), 0),
            "protocol": 2,
            "socket_read_size": 1024,  # redis-py reads only the handshake
        }
        if address:
            self._options["host"], self._options["port"] = address
        self._is_in_cluster = address is not None
        self._idle: deque[Link] = deque()
        self._connecting: Attempt | None = None
        self._changed = threading.Condition()

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """In a cluster, a command that belongs elsewhere gets its redirection as its reply."""
        now, idle = time.monotonic(), self._idle
        link = self._idle_link(now) or self._next_link(now)
        try:
            replies = link.converse(commands)
        except BlockingIOError:
            raise exceptions.TimeoutError(f"Redis gave no answer within {self._timeout} s.") from None
        except (OSError, hiredis.ProtocolError) as error:
            raise exceptions.ConnectionError(str(error)) from error
        # Only a link that ended its conversation cleanly is kept.
        link.last_used = now
        idle.append(link)
        if self._connecting:
            with self._changed:
                self._changed.notify()
        for reply in replies:
            if isinstance(reply, Exception):
                return self._without_errors(commands, replies)
        return replies

    def ping(self) -> None:
        self.exchange([("PING",)])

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
                continue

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
            return Link(self._connection_class(**self._options), self._timeout)
        except exceptions.RedisError as error:
            attempt.error = error
            raise
        finally:
            with self._changed:
                self._connecting = None
                self._changed.notify_all()

    def _without_errors(self, commands: Sequence[Command], replies: list[Any]) -> list[Any]:
        # A script that the server did not know did not run, so sending it again is safe.
        unknown = [at for at, reply in enumerate(replies) if isinstance(reply, exceptions.NoScriptError)]
        if unknown:
            again = self.exchange([Script.in_full(commands[at]) for at in unknown])
            for position, reply in zip(unknown, again, strict=True):
                replies[position] = reply
        for reply in replies:
            if isinstance(reply, Exception) and not (
                self._is_in_cluster and isinstance(reply, exceptions.AskError)
            ):
                raise reply
        return replies
