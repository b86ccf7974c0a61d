"""A response's body, as expressions see it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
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
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ResponseBody(ABC):
    __slots__ = ()

    @property
    @abstractmethod
    def is_empty(self) -> bool: ...

    @property
    @abstractmethod
    def document(self) -> Any:
        """All of it, or None if it cannot be read."""

    @property
    def is_readable(self) -> bool:
        return self.document is not None

    def find(self, expression: Expression) -> Any:
        return expression.search(self._enough_for(expression))

    def find_all(self, expression: Expression) -> list[Any]:
        return expression.items(self._enough_for(expression))

    def says(self, expression: Expression | None) -> bool:
        return expression is not None and expression.holds(self._enough_for(expression))

    def verdict(self, success: Expression) -> bool | None:
        """Whether it reports success, or None if it cannot be read."""
        document = self._enough_for(success)
        if document is None:
            return None
        return success.holds(document) or (False if success.applies_to(document) else None)

    def _enough_for(self, expression: Expression) -> Any:
        return self.document


def body_of(reply: Reply, body_format: str) -> ResponseBody:
    return XmlBody(reply) if body_format == "xml" else JsonBody(reply)


class XmlBody(ResponseBody):
    def __init__(self, reply: Reply) -> None:
        self._body, self._charset = _plain(reply)
        self._document = next(filter(None, map(xml.parse_response, self._texts())), None)

    @property
    def is_empty(self) -> bool:
        return not self._body.strip()

    @property
    def document(self) -> xml.Document | None:
        return self._document

    def _texts(self) -> Iterator[bytes]:
        yield self._body  # nearly all are UTF-8, and a large search is not copied for nothing
        yield from xml.texts_of(self._body, xml.charsets_of(self._body, self._charset))
        yield xml.printable(self._body.decode(errors="replace")).encode()


class JsonBody(ResponseBody):
    """A search returns megabytes, and `success` reads one field of them.

    So only the top-level fields that an expression starts from are decoded, which is about ten times faster.
    """

    __slots__ = ("_decoded", "_document", "_fields", "_texts")

    def __init__(self, reply: Reply) -> None:
        self._texts = _in_utf8(reply)
        self._decoded: dict[str, Any] = {}
        self._document: Any = NOT_YET
        try:
            self._fields = _split(self._texts[0]) if reply.body else None
        except (ValueError, RecursionError):
            self._fields = None

    @property
    def is_empty(self) -> bool:
        return not self._texts[0].strip()

    @property
    def is_readable(self) -> bool:
        return self._fields is not None or self.document is not None

    @property
    def document(self) -> Any:
        if self._document is NOT_YET:
            self._document = _parse_leniently(self._texts)
        return self._document

    def _enough_for(self, expression: Expression) -> Any:
        fields, decoded = self._fields, self._decoded
        if expression.roots is None or fields is None:
            return self.document
        try:
            for name in expression.roots:
                if name in fields and name not in decoded:
                    decoded[name] = _decode(fields[name])
        except (ValueError, RecursionError):
            return self.document
        return decoded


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
