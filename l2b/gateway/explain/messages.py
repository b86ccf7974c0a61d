"""A request or a response, as people save one: raw HTTP, or a bare body.

No complaint quotes the message, since any line of it may hold a secret.
"""

import codecs
import http.client
import re
from collections.abc import Sequence
from io import BytesIO
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote

from django.core.exceptions import ValidationError

from l2b.conf import conf
from l2b.formats import gzip
from l2b.formats.messages import Headers, Reply
from l2b.formats.requests import FIRST_FORM_FIELD, FORM
from l2b.gateway.headers import carriers_in

BLANKS_AND_COMMENTS = re.compile(rb"(?:\s++|(?:#|//)[^\r\n]*+)*+")
REQUEST_LINE = re.compile(rb"([A-Z]+|(?i:get|post|put|patch|delete|head|options))[ \t]+(\S[^\r\n]*)")
VERSION = re.compile(rb"[ \t]HTTP/[\d.]+\Z", re.IGNORECASE)
STATUS_LINE = re.compile(rb"HTTP/[\d.]+[ \t]+([1-5]\d\d)\b")
ORIGIN = re.compile(r"\Ahttps?://[^/?#]*", re.IGNORECASE)
END_OF_HEADERS = re.compile(rb"\n[ \t\r]*(?:\n|\Z)")
HEADER = re.compile(rb"[\w!$%&'*+.^`|~-]+:|[ \t]+[^\s{\[<]")  # or the rest of a folded one
NO_HEADER = (b"#", b"//", b":")  # comments, and the pseudo-headers of HTTP/2
CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,8})(?:;[^\r\n]*)?\r?\n")
BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")

Fields = dict[bytes, bytes]  # by their names, in lower case


class SavedRequest(NamedTuple):
    method: str
    raw_path: str
    query: str
    headers: Headers
    body: bytes


def most_request_bytes() -> int:
    """Twice what the gateway takes, for a file in UTF-16."""
    return 2 * (conf.max_header_bytes + conf.max_request_bytes)


def most_response_bytes() -> int:
    return conf.max_header_bytes + conf.max_response_bytes


def read_request(saved: bytes, method: str = "", path: str = "", headers: Sequence[str] = ()) -> SavedRequest:
    """What is given beside the message takes the place of what it says."""
    saved = _from_its_start(saved, most_request_bytes())
    if line := REQUEST_LINE.match(saved):
        method = method or line[1].decode()
        path = path or quote(VERSION.sub(b"", line[2].rstrip()).rstrip(), punctuation)
        fields, body = _split(saved)
    elif STATUS_LINE.match(saved):
        raise ValidationError("This is a response. The request comes first.")
    elif saved and not (_media_type(saved) or saved.startswith(gzip.MAGIC)):
        raise ValidationError(
            "It starts with neither a request line, such as “POST /search.do”, nor JSON, XML or a form."
        )
    elif not path:
        raise ValidationError(
            "Nothing says where it was sent. Put a line such as “POST /search.do” and a blank line "
            "before the body, or give the command --path."
        )
    else:
        method, fields, body = method or ("POST" if saved else "GET"), _guessed_fields(saved), saved
    fields, body = _as_sent(fields | _given_fields(headers), body)
    return SavedRequest(method.upper(), *_path_and_query(path), list(fields.items()), body)


def read_response(saved: bytes, status: int | None = None) -> Reply:
    saved = _from_its_start(saved, most_response_bytes())
    if STATUS_LINE.match(saved):
        stated, fields, body = _final_response(saved)
    elif status or _media_type(saved) or saved.startswith(gzip.MAGIC):
        stated, fields, body = 200, {}, saved
    elif REQUEST_LINE.match(saved):
        raise ValidationError("This is a request. The response comes second.")
    else:
        raise ValidationError(
            "It starts with neither a status line, such as “HTTP/1.1 200 OK”, nor JSON or XML."
        )
    fields, body = _as_sent(fields, body)
    if fields.pop(b"content-encoding", None):
        body = _inflated(body)
    headers = list(fields.items())
    return Reply(status or stated, headers, body, carriers=carriers_in(headers))


def _from_its_start(saved: bytes, limit: int) -> bytes:
    if len(saved) > limit:
        raise ValidationError(f"It is over the limit of {limit} bytes.")
    if saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        saved = saved.decode("utf-16", "replace").encode()
    if b"\0" in saved[:4] and not saved.startswith(gzip.MAGIC):
        raise ValidationError("It is not text in UTF-8, nor in UTF-16 with a byte-order mark. Save it again.")
    saved = saved.removeprefix(codecs.BOM_UTF8)
    return saved[lead.end() :] if (lead := BLANKS_AND_COMMENTS.match(saved)) else saved


def _final_response(saved: bytes) -> tuple[int, Fields, bytes]:
    """Before it, `curl -i` prints any 100 Continue, and a proxy's answer to CONNECT."""
    rest = saved
    while (line := STATUS_LINE.match(rest)) and len(saved) - len(rest) <= conf.max_header_bytes:
        status, (fields, rest) = int(line[1]), _split(rest)
        if status >= 200 and not STATUS_LINE.match(rest):
            return status, fields, rest
        if status >= 300:
            raise ValidationError(
                "It holds several responses, and L2B follows no redirect. Keep the one to explain."
            )
    raise ValidationError("It has no final response, only a 1xx.")


def _split(message: bytes) -> tuple[Fields, bytes]:
    if b"\n" not in message:
        message = message.replace(b"\r", b"\n")
    head, *body = END_OF_HEADERS.split(message, 1)
    lines = head[: conf.max_header_bytes].splitlines()[1:]
    for number, line in enumerate(lines, 1):
        # The library would take a line of JSON for a header, and drop all after one that it cannot read.
        if not (HEADER.match(line) or line.startswith(NO_HEADER)):
            raise ValidationError(
                f"Header line {number} is not “Name: value”. A blank line must come before the body."
            )
    if len(head) > conf.max_header_bytes:
        raise ValidationError(f"Its headers are over the limit of {conf.max_header_bytes} bytes.")
    return _fields([line for line in lines if not line.startswith(NO_HEADER)]), b"".join(body)


def _given_fields(headers: Sequence[str]) -> Fields:
    lines = [header.strip().encode(errors="replace") for header in headers]
    if not all(map(HEADER.match, lines)):
        raise ValidationError("Write each --header as “Name: value”.")
    return _fields(lines)


def _fields(lines: Sequence[bytes]) -> Fields:
    try:
        parsed = http.client.parse_headers(BytesIO(b"\r\n".join(lines)))
    except http.client.HTTPException as error:
        raise ValidationError(f"Its headers cannot be read: {error}.") from None
    values: dict[str, list[str]] = {}
    for name, value in parsed.items():
        values.setdefault(name.lower(), []).append(re.sub(r"\r?\n[ \t]+", " ", value).strip(" \t"))
    return {name.encode(): ",".join(each).encode("latin-1") for name, each in values.items()}


def _guessed_fields(body: bytes) -> Fields:
    return {b"content-type": media_type} if (media_type := _media_type(body)) else {}


def _media_type(body: bytes) -> bytes:
    if FIRST_FORM_FIELD.match(body):
        return FORM.encode()
    return {b"{": b"application/json", b"[": b"application/json", b"<": b"text/xml"}.get(body[:1], b"")


def _as_sent(fields: Fields, body: bytes) -> tuple[Fields, bytes]:
    """Tools decode a body and keep its headers, and editors change its length, so the bytes decide."""
    length, encoding = fields.pop(b"content-length", b""), fields.pop(b"content-encoding", b"")
    if fields.pop(b"transfer-encoding", None) and CHUNK_SIZE.match(body):
        body = _joined_chunks(body)
    if body.startswith(gzip.MAGIC):
        end = int(length[:18]) if length.isdigit() else len(body)
        return fields | {b"content-encoding": b"gzip"}, body[:end] if body[end:].isspace() else body
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return fields, body
    if encoding and BINARY.search(body, 0, 1024):
        raise ValidationError(
            "Its body is compressed, and is not intact gzip. Save it decoded, as `curl --compressed` does."
        )
    return fields, body.strip()


def _joined_chunks(body: bytes) -> bytes:
    stream = BytesIO(body)
    chunks: list[bytes] = []
    while line := CHUNK_SIZE.fullmatch(stream.readline()):
        if not (size := int(line[1], 16)):
            return b"".join(chunks)
        chunks.append(stream.read(min(size, len(body))))
        if stream.readline().strip():
            break
    raise ValidationError("Its body is in chunks whose sizes do not add up. Save it decoded.")


def _inflated(body: bytes) -> bytes:
    try:
        return gzip.inflate(body, conf.max_response_bytes)
    except gzip.TooLarge:
        raise ValidationError(f"It inflates to over the limit of {conf.max_response_bytes} bytes.") from None
    except gzip.Damaged:
        raise ValidationError("Its gzipped body is damaged. Save it again, or decoded.") from None


def _path_and_query(target: str) -> tuple[str, str]:
    """Not by `urlsplit`, which would take the start of //a/b for a host."""
    if not (target.startswith("/") or ORIGIN.match(target)):
        raise ValidationError("Its path must start with /, http:// or https://. Fill in any {{variable}}.")
    escaped = quote(ORIGIN.sub("", target).partition("#")[0], punctuation, errors="replace")
    path, _, query = escaped.partition("?")
    return path or "/", query
