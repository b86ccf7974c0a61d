"""A response that is kept to answer a later call with."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import orjson

from l2b.conf import conf
from l2b.formats import gzip
from l2b.formats.messages import Reply, Request
from l2b.formats.responses import HEAVY_BYTES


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
