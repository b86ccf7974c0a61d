"""Dates and times as people and spreadsheets write them. Without a zone, they are UTC.

Every word and sign in one is understood, or the whole is refused.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from django.core.exceptions import ValidationError

from l2b.transfer.sheets.date_order import DateOrder

LONGEST = 64

# `fromisoformat` alone takes any character for the T, and reads 15.04 as a fraction of a second after 15:00.
OFFSET = r"[+-](?:0\d|1[0-4])(?::?[0-5]\d)?"
ISO_8601 = re.compile(
    rf"\d{{4}}-?(?:\d\d-?\d\d|W\d\d-?\d)(?:[T ]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?(?:Z|{OFFSET})?)?"
)
HOURS_ADDED = {"am": 0, "上午": 0, "午前": 0, "오전": 0, "pm": 12, "下午": 12, "午後": 12, "오후": 12}
HALF_OF_DAY = "|".join([r"[ap]\.?m\.?", *HOURS_ADDED])
CLOCK = re.compile(
    rf"(?P<day>.+?)(?:,?\s*(?P<before>{HALF_OF_DAY})\s*|T|,?\s+(?:at\s)?|(?<=日))"
    rf"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?(before)|(?P<after>{HALF_OF_DAY})?)\s*"
    rf"(?:Z|(?:UTC|GMT)?\s*(?P<offset>{OFFSET})?)",
    re.IGNORECASE,
)
# What a spreadsheet shows for a date in a cell that has lost its format.
DAY_NUMBER, DAY_ZERO = re.compile(r"\d{5}([.,]\d+)?"), datetime(1899, 12, 30, tzinfo=UTC)
# Windows puts these between the parts of a date.
DIRECTION_MARKS = dict.fromkeys([0x200E, 0x200F])

WEEKDAY = re.compile(
    r"\A(mon|tue|wed|thu|fri|sat|sun)(?:(?:s|nes|rs|ur)?day|s|rs?)?\b[.,\s]*|,?\s*(?:星期|周)([一二三四五六日天])\Z",
    re.IGNORECASE,
)
WEEKDAYS = ("mon一", "tue二", "wed三", "thu四", "fri五", "sat六", "sun日天")
WITH_UNITS = re.compile(r"(?:20)?(\d\d) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日号일]?")
SEPARATORS = re.compile(r"(?<=\w)[-/.,\s]+|(?<=\d)(?:st|nd|rd|th)\b[.,\s]*", re.IGNORECASE)
SPELLINGS = "%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d%b%Y"
# A short year beside a month's name comes last, as in Excel's 4-Mar-27 and the airlines' 04MAR27.
SHORT_YEAR_LAST, SHORT_YEAR_FIRST = ("%d %b %y", "%d%b%y"), ("%y %b %d", "%y%b%d")


class Moments:
    """Reads one file's moments."""

    def __init__(self, order: DateOrder) -> None:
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
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).translate(DIRECTION_MARKS)
        if text.isdigit() and len(text) in (10, 13):
            return datetime.fromtimestamp(int(text) / 10 ** (len(text) - 10), UTC)
        self.order.note_full_year(text)
        if ISO_8601.fullmatch(text):
            return datetime.fromisoformat(text)
        if DAY_NUMBER.fullmatch(text):
            return DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        if not (found := CLOCK.fullmatch(text)):
            return datetime.combine(self._day(text), time())
        hour = _hour(int(found["hour"]), found["before"] or found["after"])
        clock = time.fromisoformat(f"{hour:02}{found['rest']}{found['offset'] or ''}")
        return datetime.combine(self._day(found["day"]), clock)

    def _day(self, text: str) -> date:
        bare = WEEKDAY.sub("", text, count=1)
        day = self.order.read(bare) or _spelled_out(bare, self.order.told == "ymd")
        if (named := WEEKDAY.search(text)) and (named[1] or named[2]).lower() not in WEEKDAYS[day.weekday()]:
            raise ValidationError(f"“{text}” names the wrong weekday: {day} is a {day:%A}.")
        return day


def _hour(hour: int, half_of_day: str | None) -> int:
    if not half_of_day:
        return hour
    meant = hour % 12 + HOURS_ADDED[half_of_day.lower().replace(".", "")]
    if hour > 12 and hour != meant:
        raise ValueError(hour)
    return meant


@lru_cache(maxsize=4096)
def _spelled_out(text: str, year_is_first: bool) -> date:
    if found := WITH_UNITS.fullmatch(text):
        return date(2000 + int(found[1]), int(found[2]), int(found[3]))
    words = SEPARATORS.sub(" ", text).strip()
    for spelling in (*SPELLINGS, *(SHORT_YEAR_FIRST if year_is_first else SHORT_YEAR_LAST)):
        for month in ("%b", "%B"):
            with suppress(ValueError):
                return datetime.strptime(words, spelling.replace("%b", month)).date()  # noqa: DTZ007
    raise ValueError(text)
