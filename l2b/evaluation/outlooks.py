"""Where a few contracts stand at this moment, how they got there, and because of whom."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from l2b.evaluation import looks, partners
from l2b.models import Carrier
from l2b.models.contracts import AirlineCount, Episode
from l2b.policy.contracts import DAY, ContractStanding, Day, Period

TREND_DAYS = 7  # the longest period that ended on the first of these is still on record


@dataclass
class Outlook:
    carrier: Carrier
    now: float
    days: looks.Days  # with the airline's own figures counted in
    count: AirlineCount | None
    parts: list[partners.Part]
    is_shed: dict[str, bool]  # for each client that has been warned

    @cached_property
    def period(self) -> Period:
        return looks.period_of(self.carrier, self.days, self.now)

    @cached_property
    def standing(self) -> ContractStanding:
        return standing_of(self.carrier, self.period)

    @cached_property
    def forecast(self) -> ContractStanding:
        return standing_of(self.carrier, self.period.forecast())

    @cached_property
    def trend(self) -> list[ContractStanding]:
        """As each of the last days ended, and now. It starts with the first look, and anew each month."""
        days = min(TREND_DAYS, len(self.period.days)) if self.carrier.is_monthly else TREND_DAYS
        periods = (looks.period_of(self.carrier, self.days, self.now - ago * DAY) for ago in range(days))
        trend = [standing_of(self.carrier, period) for period in periods]
        while trend and not trend[-1].looks:
            trend.pop()
        return trend[::-1]

    @cached_property
    def shares(self) -> list[partners.Share]:
        return partners.shares(self.parts, self.carrier.contract_limit)

    @property
    def correction(self) -> Day:
        return correction(self.carrier, self.count, looks.today_at(self.now))

    @property
    def clients_shed(self) -> int:
        return sum(self.is_shed.values())

    @property
    def clients_only_warned(self) -> int:
        return len(self.is_shed) - self.clients_shed


def of(carriers: Sequence[Carrier], now: float) -> list[Outlook]:
    """In a fixed number of queries, which read only these carriers' days."""
    if not carriers:
        return []
    today = looks.today_at(now)
    first_day = min(carrier.first_day(today - timedelta(TREND_DAYS - 1)) for carrier in carriers)
    days, counts = looks.by_day(carriers, first_day), looks.latest_counts(carriers)
    parts = partners.parts(carriers, today)
    is_shed: defaultdict[int, dict[str, bool]] = defaultdict(dict)
    episodes = Episode.objects.open().filter(carrier__in=carriers)
    for pk, client, searches, quiet in episodes.values_list(
        "carrier", "account__client__code", "searches", "quiet"
    ):
        is_shed[pk][client] = Episode(searches=searches, quiet=quiet).is_shed
    return [
        Outlook(
            each,
            now,
            looks.corrected(days[each.code], counts.get(each.pk)),
            counts.get(each.pk),
            parts[each.code],
            is_shed[each.pk],
        )
        for each in carriers
    ]


def standing_of(carrier: Carrier, totals: Period | Day) -> ContractStanding:
    return carrier.standing(max(round(totals.looks), 0), max(round(totals.orders), 0))


def correction(carrier: Carrier, count: AirlineCount | None, last_day: date) -> Day:
    """What the airline's own figures add to L2B's count, in the period that runs to this day."""
    first_day = carrier.first_day(last_day)
    days = [extra for day, extra in looks.corrected({}, count).items() if first_day <= day <= last_day]
    return Day(sum(day.looks for day in days), sum(day.orders for day in days))
