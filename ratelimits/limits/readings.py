"""Keeping the meters in Redis and their record in PostgreSQL in step."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import orjson

from ratelimits.core import bulk, clock
from ratelimits.core.redis import Command, Script, Store
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.limits.meters import MILLION
from ratelimits.models import ApiKey, DailyRequests, DailySearches, Limits

RESTORE = Script.load("ratelimits", "restore")

# Counters outlive their window by this much, so that none is lost while Celery is down.
SPARE_DAYS = 3
LEDGER_VERSION_SECONDS = 7 * clock.SECONDS_PER_DAY

Fields = dict[str, int]
# Given accounts and a first day, each account's bookings per day.
CountBookings = Callable[[Sequence[int], int], Mapping[int, Mapping[int, int]]]
# By account, its extra searches: each an amount, and the timestamp at which that expires.
Grants = Mapping[int, Sequence[tuple[int, float]]]
FindGrants = Callable[[Sequence[int]], Grants]


@dataclass
class Reading:
    """An account's meters. Days are numbered as in `days`."""

    requests: Counter[tuple[int, int]] = field(default_factory=Counter)  # by key and day
    last_used: dict[int, datetime] = field(default_factory=dict)  # by key
    charged: Counter[int] = field(default_factory=Counter)
    given_back: Counter[int] = field(default_factory=Counter)
    bookings: Counter[int] = field(default_factory=Counter)
    granted_searches: int = 0
    recorded: Fields = field(default_factory=dict, compare=False)  # what PostgreSQL had already

    @classmethod
    def of(
        cls,
        fields: Fields,
        recorded: Fields,
        bookings: Mapping[int, int],
        grants: Iterable[tuple[int, float]],
    ) -> "Reading":
        granted = sum(amount for amount, _ in grants)
        reading = cls(bookings=Counter(bookings), granted_searches=granted, recorded=recorded)
        for name, value in fields.items():
            match name.split(":"):
                case "q", key, day:
                    reading.requests[int(key), int(day)] = value
                case "t", key:
                    reading.last_used[int(key)] = datetime.fromtimestamp(value / MILLION, UTC)
                case "s", day:
                    reading.charged[int(day)] = value
                case "r", day:
                    reading.given_back[int(day)] = value
        return reading

    def searches(self, day: int) -> int:
        return self.charged[day] - self.given_back[day]


def note_new_bookings(account_id: int) -> list[Command]:
    """Commands that make the next search which looks over the allowance recount bookings and grants first."""
    meters = AccountKeys(account_id).meters
    return [("HINCRBY", meters, "ledger", 1), ("EXPIRE", meters, LEDGER_VERSION_SECONDS, "NX")]


def restore(
    store: Store,
    accounts: Mapping[int, Limits],
    today: int,
    count_bookings: CountBookings,
    find_grants: FindGrants,
) -> dict[int, Reading]:
    """Give Redis whatever it has lost, and the bookings as they stand. Returns the accounts in use."""
    # The version is read before the bookings, so that one made in between asks for another recount.
    versions = store.exchange([("HGET", AccountKeys(pk).meters, "ledger") for pk in accounts])
    present = store.exchange([("EXISTS", AccountKeys(pk).meters) for pk in accounts])
    oldest = {pk: today - limits.search_window_days - SPARE_DAYS + 1 for pk, limits in accounts.items()}
    recorded = _recorded_fields(oldest)
    bookings = count_bookings(list(accounts), min(oldest.values(), default=today))
    grants = find_grants(list(accounts))
    commands = {
        pk: RESTORE(
            [AccountKeys(pk).meters],
            orjson.dumps(recorded[pk]),
            orjson.dumps({f"b:{day}": count for day, count in bookings.get(pk, {}).items()}),
            version or 0,
            oldest[pk],
            (today - oldest[pk] + 1) * clock.SECONDS_PER_DAY,
            orjson.dumps(grants.get(pk, [])),
        )
        for pk, version, exists in zip(accounts, versions, present, strict=True)
        if exists or recorded[pk] or pk in bookings or pk in grants
    }
    return {
        pk: Reading.of(_as_fields(pairs), recorded[pk], bookings.get(pk, {}), grants.get(pk, []))
        for pk, pairs in zip(commands, store.exchange(list(commands.values())), strict=True)
    }


def last_recorded(
    account_id: int, first_day: int, count_bookings: CountBookings, find_grants: FindGrants
) -> Reading:
    """The meters as PostgreSQL last saw them, for when Redis is down."""
    bookings = count_bookings([account_id], first_day).get(account_id, {})
    grants = find_grants([account_id]).get(account_id, [])
    recorded = _recorded_fields({account_id: first_day})[account_id]
    return Reading.of(recorded, recorded, bookings, grants)


def record(readings: Mapping[int, Reading]) -> None:
    """Write to PostgreSQL what it lacks of restored meters."""
    keys = set(ApiKey.objects.filter(bulk.among("account", readings)).values_list("pk", flat=True))
    requests = [
        {
            "key_id": key,
            "day": clock.date_of(day),
            "requests": count,
            "last_used_at": _if_on(day, reading.last_used.get(key)),
        }
        for reading in readings.values()
        for (key, day), count in reading.requests.items()
        if key in keys
        if count != reading.recorded.get(f"q:{key}:{day}") or _if_on(day, reading.last_used.get(key))
    ]
    searches = [
        {"account_id": pk, "day": clock.date_of(day), "charged": count, "given_back": reading.given_back[day]}
        for pk, reading in readings.items()
        for day, count in reading.charged.items()
        if (count, reading.given_back[day])
        != (reading.recorded.get(f"s:{day}"), reading.recorded.get(f"r:{day}"))
    ]
    bulk.upsert(DailyRequests, requests, unique=["key_id", "day"], merge=bulk.GREATEST)
    bulk.upsert(DailySearches, searches, unique=["account_id", "day"], merge=bulk.GREATEST)


def _recorded_fields(oldest: Mapping[int, int]) -> defaultdict[int, Fields]:
    fields: defaultdict[int, Fields] = defaultdict(dict)
    since = clock.date_of(min(oldest.values(), default=0))
    requests = DailyRequests.objects.filter(bulk.among("key__account", oldest), day__gte=since)
    for pk, key, day, count in requests.values_list("key__account", "key", "day", "requests"):
        if (number := clock.number_of(day)) >= oldest[pk]:
            fields[pk][f"q:{key}:{number}"] = count
    searches = DailySearches.objects.filter(bulk.among("account", oldest), day__gte=since)
    for pk, day, charged, given_back in searches.values_list("account", "day", "charged", "given_back"):
        if (number := clock.number_of(day)) >= oldest[pk]:
            fields[pk] |= {f"s:{number}": charged, f"r:{number}": given_back}
    return fields


def _as_fields(pairs: Iterable[bytes]) -> Fields:
    items = iter(pairs)
    return {name.decode(): int(value) for name, value in zip(items, items, strict=True)}


def _if_on(day: int, moment: datetime | None) -> datetime | None:
    return moment if moment and clock.number_at(moment.timestamp()) == day else None
