"""A response's body, as expressions see it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from l2b.conf import conf
from l2b.expressions import Expression
from l2b.formats import documents, gzip, xml
from l2b.formats.messages import Reply

HEAVY_BYTES = 128 * 1024
NOT_YET = object()

_decode = msgspec.json.Decoder().decode


class ResponseBody(ABC):
    __slots__ = ("essentials",)

    essentials: Any  # at least what its expressions read, or None if it cannot be read

    @property
    @abstractmethod
    def is_empty(self) -> bool: ...

    @property
    def document(self) -> Any:
        """All of it."""
        return self.essentials

    def find(self, expression: Expression) -> Any:
        return expression.search(self.essentials)

    def find_all(self, expression: Expression) -> list[Any]:
        return expression.items(self.essentials)

    def says(self, expression: Expression | None) -> bool:
        return expression is not None and expression.holds(self.essentials)

    def verdict(self, success: Expression) -> bool | None:
        """Whether it reports success, or None if it cannot be read."""
        if self.essentials is None:
            return None
        return success.holds(self.essentials) or (False if success.applies_to(self.essentials) else None)


def body_of(reply: Reply, body_format: str, decode: Callable[[bytes], Any] = _decode) -> ResponseBody:
    """`decode` is from `pruning`, for the expressions that will be asked. Otherwise any may be."""
    return XmlBody(reply) if body_format == "xml" else JsonBody(reply, decode)


class XmlBody(ResponseBody):
    def __init__(self, reply: Reply) -> None:
        self._body, self._charset = _plain(reply)
        self.essentials = next(filter(None, map(xml.parse_response, self._texts())), None)

    @property
    def is_empty(self) -> bool:
        return not self._body.strip()

    def _texts(self) -> Iterator[bytes]:
        yield self._body  # nearly all are UTF-8, and a large search is not copied for nothing
        yield from xml.texts_of(self._body, xml.charsets_of(self._body, self._charset))
        yield xml.printable(self._body.decode(errors="replace")).encode()


class JsonBody(ResponseBody):
    __slots__ = ("_document", "_texts")

    def __init__(self, reply: Reply, decode: Callable[[bytes], Any]) -> None:
        self._texts = _in_utf8(reply)
        self._document: Any = NOT_YET
        try:
            self.essentials = decode(self._texts[0])
        except (ValueError, RecursionError):
            self.essentials = self.document

    @property
    def is_empty(self) -> bool:
        return not self._texts[0].strip()

    @property
    def document(self) -> Any:
        if self._document is NOT_YET:
            self._document = _parse_leniently(self._texts)
        return self._document


def _plain(reply: Reply) -> tuple[bytes, str]:
    """The body without its compression, and its charset."""
    body = reply.body or b""
    if body and gzip.is_named(reply.header(b"content-encoding")):
        try:
            body = gzip.inflate(body, conf.max_response_bytes)
        except gzip.Damaged:
            return body, ""
    return body, documents.media_type(reply.header(b"content-type"))[1]


def _in_utf8(reply: Reply) -> list[bytes]:
    """The body, in each way that it may be meant. A large search is not copied for nothing."""
    body, charset = _plain(reply)
    if body[:2] == b'{"' and (charset in ("", "utf-8") or body.isascii()):
        return [body]
    return [*documents.in_utf8(body, charset), body]


def _parse_leniently(texts: list[bytes]) -> Any:
    """It reads the NaNs, stray bytes and half emoji that suppliers send."""
    for text in filter(None, texts):
        with suppress(ValueError, RecursionError):
            return json.loads(text.decode("utf-8-sig", "replace"), strict=False)
    return None


def is_heavy(reply: Reply) -> bool:
    return inflated_size(reply) > HEAVY_BYTES


def inflated_size(reply: Reply) -> int:
    body = reply.body or b""
    return max(len(body), gzip.declared_size(body)) if body.startswith(gzip.MAGIC) else len(body)
