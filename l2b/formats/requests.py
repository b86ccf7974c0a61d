"""A request's body, within the stated limits."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from l2b.conf import conf
from l2b.formats import documents, gzip, xml
from l2b.formats.xml import Document
from ratelimits.errors import Error, Refusal

HEAVY_BYTES, HEAVY_TAGS = 32 * 1024, 1000
FORM = "application/x-www-form-urlencoded"
# Not even a lax parser could take a body that starts like this for JSON.
FIRST_FORM_FIELD = re.compile(rb"[A-Za-z_][\w.%+\[\]-]*=")
MOST_FORM_FIELDS = 10_000
NOT_UTF8 = "it is not in UTF-8, and Content-Type names no other charset"


def may_be_heavy(meta: Mapping[str, Any]) -> bool:
    """Whether, going by its headers, the body may cost far more to read than a round trip to Redis."""
    return (
        "HTTP_CONTENT_ENCODING" in meta
        or "HTTP_TRANSFER_ENCODING" in meta
        or declared_length(meta) > HEAVY_BYTES
    )


def declared_length(meta: Mapping[str, Any]) -> int:
    declared = meta.get("CONTENT_LENGTH")
    return int(declared[:18]) if declared and declared.isdecimal() else 0


@dataclass(slots=True)
class RequestBody:
    raw: bytes
    meta: Mapping[str, Any]
    trees: list[Document] | None = None  # what `xml` gave, for the next stage that asks

    @property
    def is_heavy(self) -> bool:
        size = len(self.raw)
        return (
            size > HEAVY_BYTES
            or "HTTP_CONTENT_ENCODING" in self.meta
            or (size > HEAVY_TAGS and self.raw.count(b"<") > HEAVY_TAGS)
        )

    def plain(self) -> bytes:
        encoding = self.meta.get("HTTP_CONTENT_ENCODING")
        if not (encoding and self.raw) or encoding.strip().lower() == "identity":
            return self.raw
        if not gzip.is_named(encoding):
            raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, "A request body may be plain or gzip, nothing else.")
        try:
            return gzip.inflate(self.raw, conf.max_request_bytes)
        except gzip.TooLarge:
            raise too_large() from None
        except gzip.Damaged:
            raise Refusal(Error.INVALID_REQUEST, "Content-Encoding says gzip, but the body is not.") from None

    def check_limits(self) -> None:
        """For a body that only the handler reads, and that need not be JSON."""
        body = self.plain() if gzip.is_named(self.meta.get("HTTP_CONTENT_ENCODING", "")) else self.raw
        if body.lstrip()[:1] in (b"{", b"["):
            documents.check_depth(body)

    def json(self) -> Any:
        """None for an empty body."""
        body = self.plain()
        if not body:
            return None
        content_type, charset = self._media_type
        if charset:
            _check_charsets([charset])
        problem = NOT_UTF8
        for text in () if "multipart/" in content_type else documents.in_utf8(body, charset):
            try:
                return documents.parse(text)
            except ValueError as error:
                problem = str(error).removeprefix("JSON is malformed: ")
        if content_type and ("json" not in content_type or "multipart/" in content_type):
            message = f"This endpoint reads JSON, not {content_type}. Send application/json."
            raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)
        raise Refusal(Error.INVALID_REQUEST, f"The body is not valid JSON: {problem}.")

    def form(self) -> list[tuple[str, str]] | None:
        """None unless it is a form, and labelled as one."""
        content_type, charset = self._media_type
        if content_type != FORM or not FIRST_FORM_FIELD.match(body := self.plain()):
            return None
        _check_charsets([charset])
        if body.count(b"&") >= MOST_FORM_FIELDS:
            raise Refusal(
                Error.REQUEST_TOO_LARGE, f"The form has over {MOST_FORM_FIELDS} fields. Send fewer."
            )
        return parse_qsl(
            body.decode(errors="backslashreplace"), keep_blank_values=True, errors="backslashreplace"
        )

    def xml(self) -> list[Document]:
        """One for each way in which its bytes decode, and none for an empty body."""
        if self.trees is None:
            self.trees = self._parse_xml(body) if (body := self.plain()) else []
        return self.trees

    def _parse_xml(self, body: bytes) -> list[Document]:
        content_type, charset = self._media_type
        if content_type not in ("", "text/plain") and not content_type.endswith(("/xml", "+xml")):
            message = f"This endpoint reads XML, not {content_type}. Send text/xml or application/soap+xml."
            raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)
        _check_charsets(charsets := xml.charsets_of(body, charset))
        trees, problem = [], NOT_UTF8
        for text in xml.texts_of(body, charsets):
            try:
                trees.append(xml.parse_request(text))
            except ValueError as error:
                problem = str(error)
        if not trees:
            raise Refusal(Error.INVALID_REQUEST, f"The body is not valid XML: {problem}.")
        return trees

    @property
    def _media_type(self) -> tuple[str, str]:
        return documents.media_type(self.meta.get("CONTENT_TYPE", ""))


def _check_charsets(charsets: Iterable[str]) -> None:
    if any(charset and documents.is_deceptive(charset) for charset in charsets):
        message = "The request names a charset that L2B does not read. Send UTF-8."
        raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)


def cut_short() -> Refusal:
    return Refusal(Error.INVALID_REQUEST, "The request body was cut short. Send it again.")


def too_large() -> Refusal:
    message = f"The request body is over the limit of {conf.max_request_bytes} bytes."
    return Refusal(Error.REQUEST_TOO_LARGE, message)
