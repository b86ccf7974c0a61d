"""A response's JSON, as expressions see it.

A search returns megabytes, and `success` reads one field of them. So only the top-level fields that an
expression starts from are decoded, which is about ten times faster.
"""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from django.http import HttpResponse
from django.utils.functional import cached_property
from django.utils.http import parse_header_parameters

from l2b.conf import conf
from l2b.expressions import Expression, is_true
from l2b.gate import bodies
from l2b.formats import documents

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ResponseBody:
    def __init__(self, response: HttpResponse) -> None:
        self._texts = _texts(response)
        self._decoded: dict[str, Any] = {}

    @property
    def is_empty(self) -> bool:
        return not self._texts[0].strip()

    @property
    def is_json(self) -> bool:
        return self._fields is not None or self.document is not None

    def find(self, expression: Expression) -> Any:
        return expression.search(self._enough_for(expression))

    def verdict(self, success: Expression) -> bool | None:
        """Whether it reports success, or None if it cannot be read."""
        document = self._enough_for(success)
        if is_true(success.search(document)):
            return True if self.is_json else None
        return False if self.is_json and success.applies_to(document) else None

    def _enough_for(self, expression: Expression) -> Any:
        if expression.roots is not None and self._fields is not None:
            with suppress(ValueError, RecursionError):
                for name in expression.roots.intersection(self._fields).difference(self._decoded):
                    self._decoded[name] = msgspec.json.decode(self._fields[name])
                return self._decoded
        return self.document

    @cached_property
    def document(self) -> Any:
        """All of it, or None. It reads the NaNs, stray bytes and half emoji that suppliers send."""
        for text in self._texts:
            with suppress(ValueError, RecursionError):
                return json.loads(text.decode("utf-8-sig", "replace"), strict=False)
        return None

    @cached_property
    def _fields(self) -> dict[str, msgspec.Raw] | None:
        try:
            return _split(self._texts[0])
        except (ValueError, RecursionError):
            return None


def _texts(response: HttpResponse) -> list[bytes]:
    """The body in UTF-8, in each way that it may be meant. A large search is not copied for nothing."""
    body, charset = _plain_body(response), _charset(response.get("Content-Type", ""))
    if body[:2] == b'{"' and (charset in ("", "utf-8") or body.isascii()):
        return [body]
    return [*documents.in_utf8(body, charset), body]


@lru_cache(maxsize=256)
def _charset(content_type: str) -> str:
    with suppress(ValueError, LookupError):
        return parse_header_parameters(content_type)[1].get("charset", "").lower()
    return ""


def _plain_body(response: HttpResponse) -> bytes:
    if response.streaming:
        return b""
    if not bodies.is_gzip(response.get("Content-Encoding")):
        return response.content
    try:
        return bodies.gunzip(response.content, conf.max_response_bytes)
    except bodies.CannotGunzip:
        return b""
