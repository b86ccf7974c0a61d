"""Numbers as spreadsheets in different countries write them."""

import re

from django.core.exceptions import ValidationError

AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,.'\u2019\s])\d{3}(?:(?P=mark)\d{3})*)(?:(?!(?P=mark))[.,](?P<part>\d+))?"
)
DECIMAL_COMMA = re.compile(r"\d+,\d+")
SHORTENED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def check_not_shortened(column: str, text: str) -> None:
    """For identifiers, which a spreadsheet takes for numbers if they are all digits."""
    if SHORTENED.fullmatch(text):
        raise ValidationError(
            f"{column}: A spreadsheet has rounded it to “{text}”. Format the column as text."
        )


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
