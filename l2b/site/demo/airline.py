"""The past of the demo's enforced contract: a partner who books, and since yesterday a robot."""

from collections import Counter, defaultdict

from l2b.bookings import ledger
from l2b.counting.buffer import Outcome
from l2b.counting.moving import Counts, add_counts
from l2b.policy import Action
from ratelimits.core import clock
from ratelimits.core.clock import as_datetime
from ratelimits.models import Account, DailySearches

CARRIER, BOOKER, ROBOT = "AK", "DEMO-STEADY", "DEMO-ROBOT"
STORIES = {
    BOOKER: "books, so none of its searches is refused",
    ROBOT: "is warned, then shed: it searches and never books",
}
# demo.toml allows 50 looks an order. These bring the contract to 85%, so the robot soon runs out of room.
HOURS_BETWEEN_ORDERS, SEARCHES_PER_ORDER = 4, 24
ROBOT_HOURS, ROBOT_SEARCHES_PER_HOUR = 24, 31


def write_history(booker: Account, robot: Account, hours: range) -> None:
    counts: Counts = defaultdict(lambda: defaultdict(Counter))
    searches: Counter[tuple[Account, int]] = Counter()
    bookings = []

    def search(account: Account, hour: int, times: int) -> None:
        counts[account.pk, CARRIER, Action.SEARCH][hour][Outcome.LIVE] = times
        searches[account, clock.number_at(hour)] += times

    for hour in hours[::HOURS_BETWEEN_ORDERS]:
        search(booker, hour, SEARCHES_PER_ORDER)
        counts[booker.pk, CARRIER, Action.ORDER][hour][Outcome.LIVE] = 1
        bookings.append(ledger.Entry(booker.pk, f"{CARRIER}DEMO{hour}", CARRIER, as_datetime(hour)))
    for hour in hours[-ROBOT_HOURS:]:
        search(robot, hour, ROBOT_SEARCHES_PER_HOUR)
    add_counts(counts, has_rule=lambda *dimension: False)
    ledger.record(bookings)
    for (account, day), charged in searches.items():
        row, _ = DailySearches.objects.get_or_create(
            account=account, day=clock.date_of(day), defaults={"charged": 0, "given_back": 0}
        )
        row.charged += charged
        row.save()
