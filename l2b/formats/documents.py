"""From a body's bytes to JSON, losing nothing that an upstream's parser might keep."""

import codecs
import json
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import orjson
import webencodings

from l2b.conf import conf
from ratelimits.errors import Error, Refusal

ONE_UP_OR_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes
ESCAPES = rb"+AEE- \u0041 ~{0!~}"
NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


class Repeating(dict[str, Any]):
    """An object that has a name twice. Here the last value counts, but to some parsers the first does."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def in_utf8(body: bytes, charset: str) -> Iterator[bytes]:
    """The body as it reads if its label is wrong or ignored, as is common, and then as it is labelled."""
    with suppress(UnicodeError):
        yield webencodings.decode(body, webencodings.UTF8, "strict")[0].encode()
    if encoding := webencodings.lookup(charset) or webencodings.lookup(_usual_name(charset)):
        yield webencodings.decode(body, encoding, "replace")[0].encode()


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
    check_depth(text)
    document = orjson.loads(text)
    # orjson is the quicker and the stricter, but it rounds long numbers and hides repeated names.
    return document if orjson.dumps(document) == text else _parse_exactly(text.decode())


def check_depth(text: bytes) -> None:
    """Counts brackets rather than parsing, so that it also holds for text that only a laxer parser reads."""
    limit = conf.max_json_depth
    if text.count(b"{") + text.count(b"[") <= limit:
        return
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = b"".join(unescaped.split(b'"')[::2])
    steps = array("b", outside_strings.translate(ONE_UP_OR_DOWN, NOT_BRACKETS))
    if max(accumulate(steps), default=0) > limit:
        raise Refusal(Error.INVALID_REQUEST, f"The JSON body nests more than {limit} deep. Flatten it.")


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else Repeating(pairs)


_parse_exactly = json.JSONDecoder(object_pairs_hook=_as_object).decode
