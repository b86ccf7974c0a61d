"""Numbers as spreadsheets in different countries write them."""

import re

from django.core.exceptions import ValidationError

AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,.'\u2019\s])\d{3}(?:(?P=mark)\d{3})*)(?:(?!(?P=mark))[.,](?P<part>\d+))?"
)
DECIMAL_COMMA = re.compile(r"\d+,\d+")
# What is left of 80% or 120% in a cell that has lost its format.
FRACTION = re.compile(r"[01](\.\d+)?|\.\d+")


def plain(text: str, *, whole: bool) -> str:
    """With a decimal point and no grouping. What is not a number comes back for its reader to refuse."""
    if AMBIGUOUS.fullmatch(text) and (text.endswith("000") or not whole):
        thousands, fraction = re.sub(r"\D", "", text), float(text.replace(",", "."))
        raise ValidationError(f"“{text}” can be read two ways. Write {thousands} or {fraction:g}.")
    if found := GROUPED.fullmatch(text):
        text = f"{found['whole'].replace(found['mark'], '')}.{found['part'] or 0}"
    elif DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return re.sub(r"(?<=\d)\.0+\Z", "", text)


def percentage(text: str) -> str:
    number = plain(text.removesuffix("%").strip(), whole=False)
    if FRACTION.fullmatch(number) and not text.endswith("%"):
        raise ValidationError(f"“{text}” can be read two ways. Write {float(number) * 100:g}% or {number}%.")
    return number
