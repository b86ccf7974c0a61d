"""Moving counts from Redis to PostgreSQL, so that a crash at any point neither doubles nor drops them."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Count, Q

from l2b.counting import paces, slots
from l2b.counting.buffer import TIMED_OUT, Outcome
from l2b.models import CountProgress, Dimension, SlotCount, UnidentifiedCalls
from l2b.models.counts import CarrierDay
from l2b.policy import Action, State
from ratelimits.core import bulk, clock
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import Script, background_redis
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.models import Account

TAKE_COUNTS = Script.load("l2b", "take_counts")

# Account id, carrier and action; then slot; then outcome.
Counts = defaultdict[tuple[int, str, str], defaultdict[int, Counter[str]]]
# One search is a look on many carriers, so its slots are kept only where a rule needs them.
HasRule = Callable[[int, str, str], bool]

NEVER_EVALUATED = {"state": State.NORMAL, "rising": 0, "falling": 0, "requests": 0, "paid_orders": 0}

OUTCOMES = [outcome.value for outcome in Outcome]
# Large enough to spread the cost of a batch's queries, and small enough to bound its memory and its locks.
ACCOUNTS_PER_BATCH = 500
DIMENSIONS_PER_BATCH = 5000


def in_batches(ids: list[int]) -> list[list[int]]:
    """An account is never split, however many dimensions it has."""
    dimensions = Dimension.objects.filter(bulk.among("account", ids))
    sizes = Counter(dict(dimensions.values_list("account").annotate(size=Count("*"))))
    batches: list[list[int]] = []
    room = 0
    for pk in ids:
        if not batches or len(batches[-1]) == ACCOUNTS_PER_BATCH or sizes[pk] > room:
            batches.append([])
            room = DIMENSIONS_PER_BATCH
        batches[-1].append(pk)
        room -= sizes[pk]
    return batches


def accounts_by_id(ids: Sequence[int]) -> dict[int, Account]:
    accounts = Account.objects.filter(bulk.among("pk", ids)).select_related("client", "plan")
    # Evaluation needs no secret, and must go on even if one cannot be decrypted.
    return accounts.defer("upstream_headers", "client__upstream_headers").in_bulk()


def lock_accounts(account_ids: Sequence[int]) -> dict[int, int]:
    """Hold off other evaluations of these accounts until commit. Returns the last batch each has moved."""
    progress = CountProgress.objects.filter(bulk.among("account", account_ids))
    if missing := set(account_ids).difference(progress.values_list("account", flat=True)):
        CountProgress.objects.bulk_create(map(CountProgress, sorted(missing)), ignore_conflicts=True)
    return dict(progress.select_for_update().order_by("account").values_list("account", "last_batch"))


def move_counts(account_ids: Sequence[int], has_rule: HasRule) -> None:
    # A batch that a crash left in transit goes first, and the fresh counts follow it.
    if behind := _move_one_batch(account_ids, has_rule):
        _move_one_batch(behind, has_rule)


@transaction.atomic
def _move_one_batch(account_ids: Sequence[int], has_rule: HasRule) -> list[int]:
    last_batches = lock_accounts(account_ids)
    replies = background_redis.exchange(
        [
            TAKE_COUNTS([AccountKeys(pk).counts, AccountKeys(pk).counts_in_transit], last_batch)
            for pk, last_batch in last_batches.items()
        ]
    )
    counts: Counts = defaultdict(lambda: defaultdict(Counter))
    moved, behind = [], []
    for (pk, last_batch), (has_more, pairs) in zip(last_batches.items(), replies, strict=True):
        fields = dict(zip(pairs[::2], pairs[1::2], strict=True))
        batch = int(fields.pop(b"batch", 0))
        if batch > last_batch:
            moved.append({"account_id": pk, "last_batch": batch})
            for name, calls in fields.items():
                slot, carrier, action, outcome = name.decode().split(":")
                counts[pk, carrier, action][int(slot)][outcome] = int(calls)
        if has_more:
            behind.append(pk)
    add_counts(counts, has_rule)
    bulk.upsert(CountProgress, moved, unique=["account_id"], merge=bulk.GREATEST)
    return behind


def add_counts(counts: Counts, has_rule: HasRule = lambda *dimension: True) -> None:
    unidentified: Counter[tuple[int, int]] = Counter()
    for pk, carrier, action in [dimension for dimension in counts if not dimension[1]]:
        for slot, outcomes in counts.pop((pk, carrier, action)).items():
            unidentified[pk, _day_of(slot)] += outcomes.total()
    bulk.upsert(
        UnidentifiedCalls,
        [{"account_id": pk, "day": clock.date_of(day), "calls": n} for (pk, day), n in unidentified.items()],
        unique=["account_id", "day"],
        merge=bulk.ADD,
    )
    detailed = {
        each: by_slot for each, by_slot in counts.items() if each[2] != Action.SEARCH or has_rule(*each)
    }
    earlier = _searched_today(detailed)
    _add_to_carrier_days(counts)
    # Dated to the day's start, they leave a window no later than they should.
    first_slot = slots.containing(clock.number_at(time.time()) * clock.SECONDS_PER_DAY + 1)
    for dimension, live in earlier.items():
        detailed[dimension][first_slot][Outcome.LIVE] += live
    ids = _dimension_ids(detailed)
    rows = [
        {"dimension_id": ids[dimension], "slot": as_datetime(slot)}
        | {outcome: outcomes.get(outcome, 0) for outcome in OUTCOMES}
        for dimension, by_slot in detailed.items()
        for slot, outcomes in by_slot.items()
    ]
    bulk.upsert(SlotCount, rows, unique=["dimension_id", "slot"], merge=bulk.ADD)


def _add_to_carrier_days(counts: Counts) -> None:
    rows: dict[tuple[int, str, str, int], dict[str, Any]] = {}
    now, nothing = time.time(), dict.fromkeys([*OUTCOMES, TIMED_OUT, "recent"], 0)
    for (pk, carrier, action), by_slot in counts.items():
        latest = min(max(by_slot), now)
        for slot, outcomes in by_slot.items():
            day = _day_of(slot)
            if (pk, carrier, action, day) not in rows:
                key = {"account_id": pk, "carrier": carrier, "action": action, "day": clock.date_of(day)}
                rows[pk, carrier, action, day] = {**key, **nothing, "recent_at": latest}
            row = rows[pk, carrier, action, day]
            for outcome, calls in outcomes.items():
                row[outcome] += calls
            # What fails is no look, but what is shed would have been one.
            asked = outcomes.total() - outcomes[Outcome.FAILED]
            row["recent"] += paces.faded(asked, max(latest - slot, 0))
    unique = ["carrier", "day", "account_id", "action"]
    bulk.upsert(CarrierDay, list(rows.values()), unique=unique, merge=bulk.ADD, apart=paces.merging())


def _searched_today(dimensions: Iterable[tuple[int, str, str]]) -> dict[tuple[int, str, str], int]:
    """For the searches that a rule covers for the first time, so that it has some history."""
    if not (new := {each for each in dimensions if each[2] == Action.SEARCH}):
        return {}
    searches = Q(bulk.among("account", {pk for pk, _, _ in new}), action=Action.SEARCH)
    if not (new := new - set(Dimension.objects.filter(searches).values_list("account", "carrier", "action"))):
        return {}
    today = CarrierDay.objects.filter(searches, day=clock.date_of(clock.number_at(time.time())))
    return {
        row[:3]: row[3] for row in today.values_list("account", "carrier", "action", "live") if row[:3] in new
    }


def _day_of(slot: int) -> int:
    """A slot that ends at midnight belongs to the day before."""
    return clock.number_at(slot - 1)


def ensure_dimension(account_id: int, carrier: str, action: str, slot: int) -> None:
    """Make reviews take a dimension up, as if it had had traffic in the slot."""
    lock_accounts([account_id])
    _dimension_ids({(account_id, carrier, action): [slot]})


def _dimension_ids(counts: Mapping[tuple[int, str, str], Iterable[int]]) -> dict[tuple[int, str, str], int]:
    rows = [
        {"account_id": pk, "carrier": carrier, "action": action, "last_slot": as_datetime(max(by_slot))}
        | NEVER_EVALUATED
        for (pk, carrier, action), by_slot in counts.items()
    ]
    unique = ["account_id", "carrier", "action"]
    bulk.upsert(Dimension, rows, unique=unique, merge=bulk.GREATEST, only=["last_slot"])
    stored = Dimension.objects.filter(bulk.among("account", {pk for pk, _, _ in counts}))
    return {(pk, carrier, action): id_ for pk, carrier, action, id_ in stored.values_list(*unique, "pk")}
