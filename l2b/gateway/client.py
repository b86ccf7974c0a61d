"""An HTTP/1.1 client that sends exactly the bytes it is given, once, and knows whether any left.

General clients respell URLs, cannot carry a header that is not UTF-8, or take ten times as long.
"""

import asyncio
import ssl
from collections import defaultdict, deque
from typing import NamedTuple, cast

import httptools

CONNECT_SECONDS = 10
# Shorter than servers' usual keep-alive, so that a call is seldom sent down a connection that is closing.
IDLE_SECONDS = 1
MOST_HEADER_BYTES = 512 * 1024
MOST_UNREAD_BYTES = 256 * 1024


class Origin(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None


class NeverSent(Exception):
    """No connection was made, so the upstream has seen nothing."""


class CutOff(Exception):
    """The request may have arrived, but no whole response did."""


class TimedOut(CutOff):
    pass


class Response:
    """Its methods named `on_…` are the parser's callbacks."""

    status = 0  # until the head has arrived
    length = 0  # of its body, if that is declared

    def __init__(self, connection: "Connection", is_head: bool, seconds: float) -> None:
        self.headers: list[tuple[bytes, bytes]] = []
        self.is_whole = False
        self._connection, self._is_head = connection, is_head
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        if connection.is_single_use:
            # A payment's answer is read if it can be, and no later call could suffer from a wrong guess.
            self._parser.set_dangerous_leniencies(
                lenient_chunked_length=True, lenient_optional_cr_before_lf=True
            )
        self._chunks: list[bytes] = []
        self._unread = self._head_bytes = 0
        self._is_framed = self._is_reusable = False
        self._error: CutOff | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._timer = connection.loop.call_later(seconds, self.fail, TimedOut())

    @property
    def has_ended(self) -> bool:
        return self._parser is None

    async def read(self) -> bytes:
        """As much of the body as has arrived, or b"" at its end."""
        while not (self._chunks or self.is_whole):
            await self.more()
        data = b"".join(self._chunks)
        self._chunks.clear()
        if self._unread > MOST_UNREAD_BYTES and self._parser:
            self._connection.transport.resume_reading()
        self._unread = 0
        return data

    async def more(self) -> None:
        if self._error is None:
            self._waiter = self._connection.loop.create_future()
            await self._waiter
        if self._error:
            raise self._error

    def close(self) -> None:
        if self._parser:
            self.fail(CutOff("L2B stopped reading."))

    def feed(self, data: bytes) -> None:
        try:
            cast(httptools.HttpResponseParser, self._parser).feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._is_reusable = False
            if not self.is_whole:
                return self.fail(CutOff(f"The response is not HTTP: {error}"))
        if self.is_whole:
            self._end()
        elif self._unread > MOST_UNREAD_BYTES:
            self._connection.transport.pause_reading()
        elif not self.status:
            self._head_bytes += len(data)
            if self._head_bytes > MOST_HEADER_BYTES:
                return self.fail(CutOff(f"The response's headers are over {MOST_HEADER_BYTES} bytes."))
        return self._wake()

    def hang_up(self, error: Exception | None) -> None:
        if self.status and not (self._is_framed or error):
            self.is_whole = True  # with no stated length, this is how a body ends
            self._end()
            self._wake()
        else:
            self.fail(CutOff(f"The connection closed: {error or 'no error'}"))

    def fail(self, error: CutOff) -> None:
        self._error, self._is_reusable = error, False
        self._end()
        self._wake()

    def on_message_begin(self) -> None:
        self._is_reusable = False  # a second response to one request must not answer the next

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        status = cast(httptools.HttpResponseParser, self._parser).get_status_code()
        if self.status:
            return
        if status < 200:
            self.headers.clear()
            return
        fields = dict(self.headers)
        if coding := fields.get(b"transfer-encoding"):
            self._is_framed = coding.lower().endswith(b"chunked")
            self.headers = [pair for pair in self.headers if pair[0] != b"content-length"]
        elif length := fields.get(b"content-length"):
            self._is_framed, self.length = True, 0 if self._is_head or status == 304 else int(length)
        self.status, self.is_whole = status, self._is_head

    def on_body(self, data: bytes) -> None:
        if not self.is_whole:
            self._chunks.append(data)
            self._unread += len(data)

    def on_message_complete(self) -> None:
        if self.status and not self.is_whole:
            self.is_whole = True
            self._is_reusable = cast(httptools.HttpResponseParser, self._parser).should_keep_alive()

    def _end(self) -> None:
        self._timer.cancel()
        self._parser = None  # the two refer to each other
        self._connection.release(self._is_reusable)

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, loop: asyncio.AbstractEventLoop, pool: "deque[Connection] | None") -> None:
        self.loop = loop
        self.response: Response | None = None
        self.idle_since = 0.0
        self.is_single_use = pool is None
        self._pool = pool

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.response:
            self.response.feed(data)
        else:
            self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        if self.response:
            self.response.hang_up(error)

    def release(self, is_reusable: bool) -> None:
        self.response = None
        if is_reusable and self._pool is not None and not self.transport.get_write_buffer_size():
            self.idle_since = self.loop.time()
            self._pool.append(self)
        else:
            self.transport.abort()


class Client:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._idle: defaultdict[Origin, deque[Connection]] = defaultdict(deque)
        self._close_the_idle()

    async def send(self, origin: Origin, request: bytes, seconds: float, *, may_reuse: bool) -> Response:
        """The response, once its head has arrived. All of it must arrive within `seconds`."""
        pool, now = self._idle[origin] if may_reuse else None, self._loop.time()
        while pool:
            connection = pool.pop()
            if now - connection.idle_since < IDLE_SECONDS and not connection.transport.is_closing():
                break
            connection.transport.abort()
        else:
            connection = await self._connect(origin, pool, min(seconds, CONNECT_SECONDS))
        response = connection.response = Response(connection, request.startswith(b"HEAD "), seconds)
        connection.transport.write(request)
        try:
            while not response.status:
                await response.more()
        except BaseException:
            response.close()
            raise
        return response

    async def _connect(self, origin: Origin, pool: deque[Connection] | None, seconds: float) -> Connection:
        try:
            async with asyncio.timeout(seconds):
                transport, connection = await self._loop.create_connection(
                    lambda: Connection(self._loop, pool), origin.host, origin.port, ssl=origin.tls
                )
        except (OSError, UnicodeError) as error:
            raise NeverSent(repr(error)) from error
        if transport.is_closing():
            raise NeverSent("The connection closed at once.")
        return connection

    def _close_the_idle(self) -> None:
        now = self._loop.time()
        for pool in self._idle.values():
            while pool and now - pool[0].idle_since >= IDLE_SECONDS:
                pool.popleft().transport.abort()
        self._loop.call_later(IDLE_SECONDS, self._close_the_idle)
