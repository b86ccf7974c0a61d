"""The parts of a request that two parsers could read in different ways.

Spelling makes no request different, but in a pool one member must not be able to pass its own odd request off
as another's. So such a part goes into the name as it was sent.
"""

import re

from l2b.formats import documents
from l2b.formats.messages import Request
from l2b.formats.requests import FORM, RequestBody

# A second separator, a backslash, or bytes that may not be UTF-8.
ODD_PARAMETERS = re.compile(rb"[;\\\x80-\xff]|%5[cC]|%[89a-fA-F]")
# An entity, CDATA or a comment; UTF-16; text that is padded, or beside an element.
ODD_XML = re.compile(rb"&|<!|\0|>\s+[^<\s]|[^>\s]\s+<|[^>\s]<[^/]|(/|</[^<>]*)>[^<\s]")


def doubtful(request: Request, body: RequestBody, body_format: str) -> list[bytes]:
    query = request.meta.get("QUERY_STRING", "").encode(errors="backslashreplace")
    return [query if ODD_PARAMETERS.search(query) else b"", body.raw if _is_odd(body, body_format) else b""]


def _is_odd(body: RequestBody, body_format: str) -> bool:
    content_type, charset = documents.media_type(body.meta.get("CONTENT_TYPE", ""))
    if "HTTP_CONTENT_ENCODING" in body.meta:
        return True  # not every server inflates it
    if body_format == "xml":
        return bool(ODD_XML.search(body.raw)) or not body.raw.isascii()
    if content_type == FORM:
        return bool(ODD_PARAMETERS.search(body.raw)) or body.form() is None
    return charset not in ("", "utf-8") and not body.raw.isascii()
