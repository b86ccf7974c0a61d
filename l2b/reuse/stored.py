"""A response that is kept to answer a later call with."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import orjson

from l2b.conf import conf
from l2b.formats import gzip
from l2b.formats.messages import Reply, Request
from l2b.formats.responses import HEAVY_BYTES
from ratelimits.core import background

BYTES_BESIDE_THE_BODY = 2000


class StoredResponse(NamedTuple):
    status: int
    headers: dict[str, str]
    stored_at: float
    body: bytes

    @classmethod
    def of(cls, reply: Reply, now: float, keeps: Callable[[bytes], bool]) -> "StoredResponse":
        headers: dict[str, str] = {}
        for key, value in reply.headers:
            if keeps(key):
                name, text = key.decode(), value.decode("latin-1")
                headers[name] = f"{headers[name]}, {text}" if name in headers else text
        return cls(reply.sent_status, headers, now, reply.body or b"")

    @classmethod
    def unpack(cls, packed: bytes) -> "StoredResponse":
        head, _, body = packed.partition(b"\n")
        status, headers, stored_at = orjson.loads(head)
        return cls(status, headers, stored_at, body)

    def pack(self) -> bytes:
        return orjson.dumps([self.status, self.headers, self.stored_at]) + b"\n" + self.body

    @property
    def is_heavy(self) -> bool:
        return self.body.startswith(gzip.MAGIC) and gzip.declared_size(self.body) > HEAVY_BYTES

    def is_heavy_for(self, request: Request) -> bool:
        return not gzip.is_accepted(request.meta.get("HTTP_ACCEPT_ENCODING", "")) and self.is_heavy

    def reply_to(self, request: Request, added: dict[str, str]) -> Reply:
        headers, body = {name.lower(): value for name, value in self.headers.items()} | added, self.body
        is_gzipped = gzip.is_named(headers.get("content-encoding", ""))
        if is_gzipped and not gzip.is_accepted(request.meta.get("HTTP_ACCEPT_ENCODING", "")):
            with suppress(gzip.Damaged):  # it is then served as the upstream sent it
                body = gzip.inflate(body, conf.max_response_bytes)
                del headers["content-encoding"]
        return Reply(
            self.status, [(name.encode(), value.encode("latin-1")) for name, value in headers.items()], body
        )


class RecentResponses:
    """The latest that this worker has used, by their results' ids. Redis alone says which may be served."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self.clear()
        background.after_fork(self.clear)

    def clear(self) -> None:
        self._responses: OrderedDict[str, StoredResponse] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()
        self.get = self._responses.get

    def add(self, key: str, response: StoredResponse) -> None:
        with self._lock:
            if self._responses.setdefault(key, response) is response:
                self._bytes += len(response.body) + BYTES_BESIDE_THE_BODY
            while self._bytes > self._most_bytes:
                self._bytes -= len(self._responses.popitem(last=False)[1].body) + BYTES_BESIDE_THE_BODY
