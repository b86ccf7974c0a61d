"""Dates and times as people and spreadsheets write them. Without a zone, they are UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from django.core.exceptions import ValidationError

DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}
LONGEST = 64

CLOCK = re.compile(
    r"(?P<day>.+?)(?:T|,?\s+(?:at\s)?)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*"
    r"(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?\s*(?P<offset>[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
# What a spreadsheet shows for a date in a cell that has lost its format.
DAY_NUMBER, DAY_ZERO = re.compile(r"\d{5}([.,]\d+)?"), datetime(1899, 12, 30, tzinfo=UTC)
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})")
WEEKDAY_OR_ORDINAL = re.compile(
    r"\A(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE
)
SPELLINGS = ["%Y %m %d"] + [
    spelling.replace("%b", month)
    for spelling in ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%d%b%Y", "%d%b%y")
    for month in ("%b", "%B")
]


class OrderUnknown(ValidationError):
    """A date such as 03/04/2027, before any other date has shown which comes first."""


class Moments:
    """Reads one file's moments, and learns from them whether it puts the day or the month first."""

    def __init__(self, order: str = "") -> None:
        self.order = order

    def read(self, text: str) -> datetime:
        try:
            moment = self._parse(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            raise ValidationError(f"“{text[:LONGEST]}” is not a time such as 2027-03-04 15:30.") from None

    def _parse(self, text: str) -> datetime:
        if len(text) > LONGEST:
            raise ValueError(text)
        if text.isdigit() and len(text) in (10, 13):
            return datetime.fromtimestamp(int(text) / 10 ** (len(text) - 10), UTC)
        if DAY_NUMBER.fullmatch(text):
            return DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if not (found := CLOCK.fullmatch(text)):
            return datetime.combine(self._day(text), time())
        hour = int(found["hour"])
        if found["half"] and hour <= 12:
            hour = hour % 12 + (12 if found["half"] in "pP" else 0)
        clock = time.fromisoformat(f"{hour:02}{found['rest']}{found['offset'] or ''}")
        return datetime.combine(self._day(found["day"]), clock)

    def _day(self, text: str) -> date:
        if not (found := YEAR_LAST.fullmatch(text)):
            return _spelled_out(text)
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        if max(first, second) > 12:
            shown = "dmy" if first > 12 else "mdy"
            if self.order not in ("", shown):
                raise ValidationError(f"“{text}” is not {DATE_ORDERS[self.order]}, as the file's dates are.")
            self.order = shown
        # Nobody who writes dates with dots puts the month first.
        order = self.order or ("dmy" if found[2] == "." or first == second else "")
        if not order:
            raise OrderUnknown(
                f"“{text}” may be day first or month first. Write dates as 2027-03-04, or give their order "
                "(--dates dmy or mdy)."
            )
        day, month = (first, second) if order == "dmy" else (second, first)
        return date(year + 2000 if year < 100 else year, month, day)


@lru_cache(maxsize=4096)
def _spelled_out(text: str) -> date:
    words = " ".join(re.findall(r"[A-Za-z0-9]+", WEEKDAY_OR_ORDINAL.sub("", text)))
    for spelling in SPELLINGS:
        with suppress(ValueError):
            return datetime.strptime(words, spelling).date()  # noqa: DTZ007
    raise ValueError(text)
