"""The demo's configuration and its past."""

import random
from collections import Counter, defaultdict
from importlib.resources import as_file, files
from typing import NamedTuple

from django.core.management.base import CommandError
from django.db import transaction
from django.db.models import QuerySet

from l2b.bookings import ledger
from l2b.counting.buffer import Outcome
from l2b.counting.moving import Counts, add_counts
from l2b.evaluation.review import Review
from l2b.evaluation.rules import Rulebook
from l2b.gateway.models import Route, Upstream
from l2b.site.demo import airline
from l2b.transfer import config
from ratelimits.core import clock
from ratelimits.core.clock import as_datetime
from ratelimits.issuing import issue_key
from ratelimits.models import Account, Client, DailySearches, Environment

UPSTREAM = "demo-supplier"
HOUR = 3600
HISTORY_HOURS = 7 * 24  # the card's window
EVALUATED_HOURS = 48  # the longest chart
HOURS_BETWEEN_5J_ORDERS = 12
SEARCHES_PER_VERIFY = (8, 9, 7, 7, 8, 5, 5)  # by weekday
# These match demo.toml.
LIMIT, BASE_ORDERS = 80, 2


class Profile(NamedTuple):
    code: str
    story: str
    hours_between_orders: int
    usage_before: int
    usage_now: int
    pays_above: float  # the ratio at which its traffic starts to book


PARTNERS = [
    Profile("DEMO-STEADY", "stays NORMAL: it books what it checks", 1, 35, 40, pays_above=40),
    Profile("DEMO-EAGER", "is in WARNING: it books just enough", 2, 55, 85, pays_above=72),
    Profile("DEMO-GREEDY", "reaches CONTROL: it checks and never books", 6, 60, 95, pays_above=float("inf")),
]


def clients() -> QuerySet[Client]:
    return Client.objects.filter(code__in=[*(partner.code for partner in PARTNERS), airline.ROBOT])


@transaction.atomic
def plant(supplier_url: str, now: float) -> dict[tuple[str, str], str]:
    """Start the demo's clients afresh. Returns their keys, by client and environment."""
    with as_file(files(__package__) / "demo.toml") as path:
        document = config.read(path)
    _refuse_real_data([route["path"] for route in document["route"]])
    clients().delete()
    document["upstream"][0] |= {"live_url": supplier_url}
    config.apply(document)

    accounts = Account.objects.filter(client__in=clients()).order_by("client_id", "environment")
    live = {account.client.code: account for account in accounts if account.environment == Environment.LIVE}
    last_hour = int(now // HOUR) * HOUR
    hours = range(last_hour - HISTORY_HOURS * HOUR, last_hour + 1, HOUR)
    for partner in PARTNERS:
        _write_history(live[partner.code], partner, hours)
    airline.write_history(live[airline.BOOKER], live[airline.ROBOT], hours)
    rules = Rulebook.load()
    for hour in hours[-EVALUATED_HOURS - 1 :]:
        Review({account.pk: account for account in live.values()}, rules, hour).evaluate(as_datetime(hour))
    return {
        (account.client.code, account.environment): issue_key(account, name="Web shop").secret
        for account in accounts
    }


def _refuse_real_data(paths: list[str]) -> None:
    """The demo pays for orders and makes a superuser, which must never touch a real deployment."""
    is_demos_own = Upstream.objects.filter(name=UPSTREAM).exists() or not Client.objects.exists()
    if not is_demos_own or Route.objects.filter(path__in=paths).exclude(upstream__name=UPSTREAM).exists():
        raise CommandError(
            "This database holds real configuration. Give the demo its own: L2B_DATA=.l2b-demo"
        )


def _write_history(account: Account, partner: Profile, hours: range) -> None:
    chance = random.Random(partner.code)
    counts: Counts = defaultdict(lambda: defaultdict(Counter))
    searches: Counter[int] = Counter()
    bookings = []
    allowed_per_hour = LIMIT * (24 // partner.hours_between_orders + BASE_ORDERS) / 24
    for position, hour in enumerate(hours):
        is_today = position > len(hours) - 25
        usage = partner.usage_now if is_today else partner.usage_before
        # Whole calls each hour, adding up to the intended total.
        rate = allowed_per_hour * usage / 100
        verifies = round(rate * (position + 1)) - round(rate * position)
        counts[account.pk, "VJ", "VERIFY"][hour].update(
            {Outcome.LIVE: verifies, Outcome.FAILED: chance.randrange(3)}
        )
        counts[account.pk, "VJ", "GET_OFFERS"][hour][Outcome.LIVE] = chance.randrange(verifies // 2 + 1)
        counts[account.pk, "5J", "VERIFY"][hour][Outcome.LIVE] = chance.randrange(2, 6)
        searched = verifies * SEARCHES_PER_VERIFY[as_datetime(hour).weekday()]
        counts[account.pk, "VJ", "SEARCH"][hour][Outcome.LIVE] = searched
        searches[clock.number_at(hour)] += searched
        for carrier, gap in (("VJ", partner.hours_between_orders), ("5J", HOURS_BETWEEN_5J_ORDERS)):
            if position % gap == 0:
                counts[account.pk, carrier, "ORDER"][hour][Outcome.LIVE] = 1
                reference = f"{carrier}DEMO{position:04}"
                bookings.append(ledger.Entry(account.pk, reference, carrier, as_datetime(hour)))
    add_counts(counts, has_rule=lambda *dimension: False)
    ledger.record(bookings)
    DailySearches.objects.bulk_create(
        DailySearches(account=account, day=clock.date_of(day), charged=charged, given_back=0)
        for day, charged in searches.items()
    )
