"""UTC days, numbered from 1970, whatever the server's time zone."""

from datetime import UTC, date, datetime, timedelta

SECONDS_PER_DAY = 86_400
EPOCH = date(1970, 1, 1)


def number_at(timestamp: float) -> int:
    return int(timestamp // SECONDS_PER_DAY)


def number_of(day: date) -> int:
    return (day - EPOCH).days


def date_of(number: int) -> date:
    return EPOCH + timedelta(days=number)


def start_of(number: int) -> datetime:
    return datetime.fromtimestamp(number * SECONDS_PER_DAY, UTC)


def as_datetime(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
