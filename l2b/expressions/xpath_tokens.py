"""XPath 1.0's words, told apart as section 3.7 of its specification says."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

NAME = r"[^\W\d][\w.-]*"
WORD = re.compile(
    rf"""(?P<literal>"[^"]*"|'[^']*'|\d+\.?\d*|\.\d+)
      | (?P<variable>\${NAME})
      | (?P<name>(?:{NAME}:(?!:))?(?:{NAME}|\*))
      | //|::|\.\.|[!<>]=|\S""",
    re.VERBOSE,
)
NODE_TYPES = ("node", "text", "comment", "processing-instruction")
ENDS_OF_A_VALUE = (")", "]", "}", ".", "..")


class Kind(Enum):
    ELEMENT = auto()
    ATTRIBUTE = auto()
    FUNCTION = auto()
    VARIABLE = auto()
    LITERAL = auto()
    AXIS = auto()  # or a node type, such as text()
    MARK = auto()


class Token(NamedTuple):
    kind: Kind
    text: str
    position: int
    depth: int  # of the brackets around it
    starts_path: bool


def tokens_of(source: str) -> Iterator[Token]:
    before, follows_value, depth = ["", ""], False, 0
    for word in WORD.finditer(source):
        text, kind = word[0], Kind.MARK
        if word["literal"]:
            kind = Kind.LITERAL
        elif word["variable"]:
            kind = Kind.VARIABLE
        elif word["name"] and not follows_value:  # after a value, `or`, `div` and `*` are operators
            kind = _kind_of_name(text, before, source[word.end() :].lstrip())
        is_step = kind in (Kind.ELEMENT, Kind.AXIS) or text in ("/", "//", "@", ".", "..")
        starts_path = is_step and not follows_value and before[-1] not in ("/", "//", "::", "@")
        depth -= text in (")", "]")
        yield Token(kind, text, word.start(), depth, starts_path)
        depth += text in ("(", "[")
        follows_value = text in ENDS_OF_A_VALUE or kind not in (Kind.MARK, Kind.FUNCTION, Kind.AXIS)
        before = [before[-1], text]


def _kind_of_name(name: str, before: list[str], after: str) -> Kind:
    if after.startswith("::") or (after.startswith("(") and name in NODE_TYPES):
        return Kind.AXIS
    if after.startswith("("):
        return Kind.FUNCTION
    return Kind.ATTRIBUTE if before[-1] == "@" or before == ["attribute", "::"] else Kind.ELEMENT
