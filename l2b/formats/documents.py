"""From a body's bytes to JSON, losing nothing that an upstream's parser might keep."""

import codecs
import json
from array import array
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

import msgspec
import orjson
import webencodings
from django.utils.http import parse_header_parameters

from l2b.conf import conf
from ratelimits.errors import Error, Refusal

ONE_UP_OR_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes
ESCAPES = rb"+AEE- \u0041 ~{0!~}"
NOT_BRACKETS_OR_QUOTES = bytes(set(range(256)) - set(b'[{]}"'))


class Repeating(dict[str, Any]):
    """An object that has a name twice. Here the last value counts, but to some parsers the first does."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def as_text(value: Any) -> str:
    """A token or a reference that an expression found, or "" if it is neither text nor a whole number."""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    text = str(value).strip() if type(value) in (str, int) else ""
    # Half a surrogate pair can be neither hashed nor stored.
    return text if text.isascii() else text.encode(errors="replace").decode()


@lru_cache(maxsize=256)
def media_type(content_type: str) -> tuple[str, str]:
    """The type and the charset, in lower case."""
    try:
        kind, parameters = parse_header_parameters(content_type)
    except (ValueError, LookupError):
        return content_type.partition(";")[0].lower(), ""
    return kind, parameters.get("charset", "").lower()


def in_utf8(body: bytes, charset: str) -> list[bytes]:
    """The body as it reads if its label is wrong or ignored, as is common, and then as it is labelled."""
    if charset in ("", "utf-8") and body.isascii():
        return [body]
    texts = []
    with suppress(UnicodeError):
        texts.append(webencodings.decode(body, webencodings.UTF8, "strict")[0].encode())
    encoding = webencodings.lookup(charset) or webencodings.lookup(_usual_name(charset))
    if encoding and encoding.name != "utf-8":
        texts.append(webencodings.decode(body, encoding, "replace")[0].encode())
    return texts


@lru_cache(maxsize=256)
def is_deceptive(charset: str) -> bool:
    """In UTF-7, for one, plain letters can spell a field that only an upstream would see."""
    if webencodings.lookup(charset) or not _usual_name(charset):
        return False
    with suppress(LookupError, ValueError):
        return ESCAPES.decode(charset) != ESCAPES.decode()
    return True


def _usual_name(charset: str) -> str:
    """Python knows more names than browsers do, such as latin-1 and cp936."""
    with suppress(LookupError, ValueError):
        return codecs.lookup(charset).name.replace("_", "-")
    return ""


def parse(text: bytes) -> Any:
    """Raises a ValueError that says what is wrong, and where."""
    check_depth(text)
    document = _decode(text)
    # A name that is given twice takes its quotes with it, unless escaped ones make up the number.
    is_whole = _encode(document).count(b'"') == text.count(b'"') and b"\\u0022" not in text
    return document if is_whole else _decode_with_repeats(text.decode())


def has_repeats(document: Any) -> bool:
    """Whether `parse` found a name twice in any one object."""
    try:
        orjson.dumps(document, option=orjson.OPT_PASSTHROUGH_SUBCLASS)
    except orjson.JSONEncodeError:
        return _has_repeats(document)  # it may also be a number past 64 bits
    return False


def _has_repeats(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if type(value) is list else ()
    return type(value) is Repeating or any(map(_has_repeats, inner))


def check_depth(text: bytes) -> None:
    """Counts brackets rather than parsing, so that it also holds for text that only a laxer parser reads."""
    limit = conf.max_json_depth
    if text.count(b"{") + text.count(b"[") <= limit:
        return
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
    # Few strings hold a bracket, so nearly all are now empty, and can go before the slower split.
    marks = unescaped.translate(ONE_UP_OR_DOWN, NOT_BRACKETS_OR_QUOTES).replace(b'""', b"")
    steps = array("b", b"".join(marks.split(b'"')[::2]))
    if max(accumulate(steps), default=0) > limit:
        raise Refusal(Error.INVALID_REQUEST, f"The JSON body nests more than {limit} deep. Flatten it.")


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else Repeating(pairs)


_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode
_decode_with_repeats = json.JSONDecoder(object_pairs_hook=_as_object).decode
