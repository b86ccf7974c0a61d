"""The fields and checks that both families' bodies share."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

from rest_framework import serializers

from l2b.sandbox.inventory.flights import Trip

DAYS_ON_SALE = 365
MOST_SEATS = 9
MOST_PASSENGERS = 2 * MOST_SEATS  # with an infant on each lap
MOST_EXTRAS = 50


class Body(serializers.Serializer[Any]):
    pass  # a docstring here would describe every body in the OpenAPI document


class Code(serializers.RegexField):
    """A place's or a carrier's code, in any letter case."""

    def __init__(self, pattern: str, example: str, **options: Any) -> None:
        options.setdefault("help_text", f"Such as {example}.")
        super().__init__(
            re.compile(pattern), error_messages={"invalid": f"Use a code such as {example}."}, **options
        )

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(data).upper()


def place(**options: Any) -> Code:
    return Code("^[A-Za-z]{3}$", "SGN", **options)


def carrier(**options: Any) -> Code:
    return Code("^[A-Za-z0-9]{2}$", "VJ", **options)


def count(least: int, **options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=least, max_value=MOST_SEATS, **options)


def text(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=1000, **options)


def several(body: type[Body], most: int, **options: Any) -> "serializers.ListSerializer[Any]":
    """The length is checked before the items are."""
    return serializers.ListSerializer(child=body(), allow_empty=False, max_length=most, **options)


def money(**options: Any) -> serializers.DecimalField:
    return serializers.DecimalField(12, 2, coerce_to_string=True, localize=False, **options)


def moment(**options: Any) -> serializers.DateTimeField:
    return serializers.DateTimeField(format="%Y-%m-%dT%H:%M:%SZ", default_timezone=UTC, **options)


class LocalTime(serializers.CharField):
    def __init__(self, source: str, pattern: str) -> None:
        example = datetime.fromisoformat("2027-04-01 07:25")
        super().__init__(source=source, help_text=f"Local time, such as {example:{pattern}}.")
        self.pattern = pattern

    def to_representation(self, value: Any) -> str:
        return f"{value:{self.pattern}}"


class TravelDate(serializers.DateField):
    """Validated as ISO text."""

    def __init__(self, **options: Any) -> None:
        super().__init__(input_formats=["iso-8601"], **options)

    def to_internal_value(self, value: Any) -> Any:
        day: date = super().to_internal_value(value)
        today = datetime.now(UTC).date()
        # It is still yesterday somewhere.
        if not today - timedelta(days=1) <= day <= today + timedelta(days=DAYS_ON_SALE):
            raise serializers.ValidationError(f"Choose a date from today to {DAYS_ON_SALE} days ahead.")
        return day.isoformat()


def possible(trip: Trip) -> Trip:
    if trip.origin == trip.destination:
        raise serializers.ValidationError("A flight needs two different places.")
    if trip.return_date and trip.return_date < trip.departure_date:
        raise serializers.ValidationError("The return cannot be before the departure.")
    if trip.infants > trip.adults:
        raise serializers.ValidationError("Each infant needs an adult.")
    if trip.adults + trip.children > MOST_SEATS:
        raise serializers.ValidationError(f"One booking holds at most {MOST_SEATS} adults and children.")
    return trip
