"""A response's JSON, as expressions see it.

A search returns megabytes, and `success` reads one field of them. So only the top-level fields that an
expression starts from are decoded, which is about ten times faster.
"""

import json
from contextlib import suppress
from typing import Any

import msgspec
import orjson
from django.http import HttpResponse
from django.utils.functional import cached_property

from l2b.conf import conf
from l2b.expressions import Expression
from l2b.gate import bodies

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Answer:
    def __init__(self, response: HttpResponse) -> None:
        self._body = _plain_body(response)
        self._decoded: dict[str, Any] = {}

    @property
    def is_json(self) -> bool:
        return self._fields is not None or self.document is not None

    def find(self, expression: Expression) -> Any:
        if expression.roots is not None and self._fields is not None:
            with suppress(orjson.JSONDecodeError):
                for name in expression.roots.intersection(self._fields).difference(self._decoded):
                    self._decoded[name] = orjson.loads(memoryview(self._fields[name]))
                return expression.search(self._decoded)
        return expression.search(self.document)

    @cached_property
    def document(self) -> Any:
        """All of it, or None. It reads the byte order marks, NaNs and half emoji that suppliers send."""
        try:
            return json.loads(self._body.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return None

    @cached_property
    def _fields(self) -> dict[str, msgspec.Raw] | None:
        try:
            return _split(self._body)
        except (ValueError, RecursionError):
            return None


def _plain_body(response: HttpResponse) -> bytes:
    if response.streaming:
        return b""
    if not bodies.is_gzip(response.get("Content-Encoding")):
        return response.content
    try:
        return bodies.gunzip(response.content, conf.max_response_bytes)
    except bodies.CannotGunzip:
        return b""
