"""Keeping text as text in a spreadsheet, in ways that reading undoes."""

import re

# Text that already starts with apostrophes gets one more, so that removing one always restores it.
FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
NOT_FOR_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
XML_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2}|FFF[EF])_(?<!0000_)")


def to_csv(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def from_csv(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def to_xlsx(text: str) -> str:
    """The format's own escapes, for characters that XML cannot hold."""
    return NOT_FOR_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def from_xlsx(text: str) -> str:
    return XML_ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
