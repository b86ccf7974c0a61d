"""Keeping text as text in a spreadsheet, in ways that reading undoes."""

import re

from l2b.transfer.sheets import damage

# The two ways in which other programs keep 007 from becoming 7: ="007" and '007.
TEXT_FORMULA = re.compile(r'="((?:[^"]|"")*)"')
MARKED_NUMBER = re.compile(r"'+\d[\d.,:/ Ee+-]*")
# Text that already starts with apostrophes gets one more, so that removing one always restores it.
FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
NOT_FOR_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
XML_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2}|FFF[EF])_(?<!0000_)")


def to_csv(text: str) -> str:
    return f"'{text}" if _needs_apostrophe(text) else text


def from_csv(text: str) -> str:
    return text[1:] if text.startswith("'") and _needs_apostrophe(text[1:]) else unmarked(text)


def to_xlsx(text: str) -> str:
    """The format's own escapes, for characters that XML cannot hold, and for text that would be misread."""
    escaped = NOT_FOR_XML.sub(lambda found: _xml_escape(found[0]), text)
    if unmarked(text) != text or damage.SIGNS.fullmatch(text):
        return _xml_escape(escaped[0]) + escaped[1:]
    return escaped


def from_xlsx(text: str) -> str:
    return XML_ESCAPE.sub(lambda found: chr(int(found[1], 16)), unmarked(text))


def unmarked(text: str) -> str:
    """Without what marks it as text."""
    if not text.startswith(("=", "'")):
        return text
    if found := TEXT_FORMULA.fullmatch(text):
        return found[1].replace('""', '"')
    return text[1:] if MARKED_NUMBER.fullmatch(text) else text


def _needs_apostrophe(text: str) -> bool:
    return bool(
        FORMULA.match(text) or MARKED_NUMBER.fullmatch(text) or damage.SIGNS.fullmatch(text.lstrip("'"))
    )


def _xml_escape(character: str) -> str:
    return f"_x{ord(character):04X}_"
