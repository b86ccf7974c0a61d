"""Which of the numbers in 03/04/27 is the day, the month and the year."""

import re
from contextlib import suppress
from datetime import date

from django.core.exceptions import ValidationError

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
NUMBERS = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d?|\d{4})")


class OrderUnknown(ValidationError):
    """A date that can be read in several ways, none of which the file has yet ruled out."""


class DateOrder:
    """One file's. Unless it is told, each date rules out the orders in which it would be impossible."""

    def __init__(self, told: str, this_year: int) -> None:
        self.told = told
        self.has_seen_every_row = False
        # A date that is only a little ahead may be a mistake, which must not turn the others round.
        self._last_year = this_year + 1
        self._possible = {told} if told else set(DATE_ORDERS)
        self._full_years: set[str] = set()  # each with the separator after it, as in "2027/"

    def note_full_year(self, text: str) -> None:
        if text.startswith("20"):
            self._full_years.add(text[:5])

    def read(self, text: str) -> date | None:
        """None for a date that is written in some other way."""
        if not (found := NUMBERS.fullmatch(text)):
            return None
        first, separator, second, third = found.groups()
        if not (readings := _readings(first, second, third)):
            raise ValueError(text)
        if not (fitting := {order: day for order, day in readings.items() if order in self._possible}):
            others = " or ".join(name for order, name in DATE_ORDERS.items() if order in self._possible)
            raise ValidationError(
                f"“{text}” is not {others}, as the file's dates are. Write it as 2027-03-04."
            )
        if likely := {order: day for order, day in fitting.items() if day.year <= self._last_year}:
            fitting, self._possible = likely, set(likely)
        if self.has_seen_every_row:
            fitting = self._customary(fitting, separator)
        if len(days := set(fitting.values())) > 1:
            ways = " or ".join(f"{DATE_ORDERS[order]} ({day})" for order, day in fitting.items())
            raise OrderUnknown(
                f"“{text}” may be {ways}. Write dates as 2027-03-04, or give their order: "
                f"--dates {' or '.join(fitting)}, or “Order of dates” in the admin."
            )
        return days.pop()

    def _customary(self, readings: dict[str, date], separator: str) -> dict[str, date]:
        """What may be assumed once no row can say otherwise."""
        # As 2026/12/20 shows for 26/12/03.
        in_full = [order for order, day in readings.items() if f"{day.year}{separator}" in self._full_years]
        if in_full == ["ymd"]:
            return {"ymd": readings["ymd"]}
        # Nobody who writes dates with dots puts the month first.
        if separator == "." and "dmy" in readings:
            return {order: day for order, day in readings.items() if order != "mdy"}
        return readings


def _readings(first: str, second: str, third: str) -> dict[str, date]:
    parts = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
    readings = {}
    for order, (year, month, day) in parts.items():
        if len(year) > 1 and len(day) < 4:
            with suppress(ValueError):
                readings[order] = date(int(year if len(year) == 4 else f"20{year}"), int(month), int(day))
    return readings
