"""A request's body, within the stated limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from l2b.conf import conf
from l2b.formats import documents, gzip
from ratelimits.errors import Error, Refusal

HEAVY_BYTES = 32 * 1024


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

    @property
    def is_heavy(self) -> bool:
        return len(self.raw) > HEAVY_BYTES or "HTTP_CONTENT_ENCODING" in self.meta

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
        content_type, charset = documents.media_type(self.meta.get("CONTENT_TYPE", ""))
        if charset and documents.is_deceptive(charset):
            message = "Content-Type names a charset that L2B does not read. Send UTF-8."
            raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)
        problem = "it is not in UTF-8, and Content-Type names no other charset"
        for text in () if "multipart/" in content_type else documents.in_utf8(body, charset):
            try:
                return documents.parse(text)
            except ValueError as error:
                problem = str(error).removeprefix("JSON is malformed: ")
        if content_type and ("json" not in content_type or "multipart/" in content_type):
            message = f"This endpoint reads JSON, not {content_type}. Send application/json."
            raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)
        raise Refusal(Error.INVALID_REQUEST, f"The body is not valid JSON: {problem}.")


def cut_short() -> Refusal:
    return Refusal(Error.INVALID_REQUEST, "The request body was cut short. Send it again.")


def too_large() -> Refusal:
    message = f"The request body is over the limit of {conf.max_request_bytes} bytes."
    return Refusal(Error.REQUEST_TOO_LARGE, message)
