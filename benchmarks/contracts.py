"""Bookings kept under an airline's contract, over simulated months that drive the real policy code.

Partners have a month's record before the contract starts. The next month is a warm-up, and the third is
measured. A shed search loses its chance of a booking.
"""

import argparse
import math
import random
import statistics
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from itertools import product

from harness import table

from l2b.policy import Measure, Standing, State, Terms, advance, sharing
from l2b.policy.contracts import DAY, RECORD_DAYS, Day, Period

LIMIT, PARTNERS, INTERVAL, DAYS = 500, 50, 300, 30
PER_DAY = DAY // INTERVAL
NEWCOMER, ROBOT = PARTNERS - 1, PARTNERS
ROBOT_SIZE = 0.5  # beside all the rest, for the second half of that month
STARTS = {NEWCOMER: (2 * DAYS + 7) * PER_DAY, ROBOT: (2 * DAYS + 15) * PER_DAY}


class World:
    """With nothing shed, the airline would count `demand` times its allowance in the measured month."""

    def __init__(self, seed, demand, possible_orders):
        self.random = random.Random(seed)
        sizes = [self.random.lognormvariate(0, 1.3) for _ in range(PARTNERS)]
        skills = [self.random.lognormvariate(0, 1.2) for _ in range(PARTNERS)]
        demand /= 1 + ROBOT_SIZE / 2  # the partners' own
        searches = demand * LIMIT * possible_orders / (DAYS * PER_DAY)
        self.sizes = [size * searches / sum(sizes) for size in sizes] + [searches * ROBOT_SIZE]
        mean = sum(map(math.prod, zip(sizes, skills, strict=True))) / sum(sizes)
        self.chances = [skill / mean / (demand * LIMIT) for skill in skills] + [0]

    def asked(self, step):
        rhythm, noise = 1 + 0.7 * math.sin(2 * math.pi * step / PER_DAY), self.random.random
        return [
            size * (1 if partner == ROBOT else rhythm) * (0.7 + 0.6 * noise())
            if step >= STARTS.get(partner, 0)
            else 0
            for partner, size in enumerate(self.sizes)
        ]

    def orders(self, partner, looks):
        """A Poisson number."""
        mean, orders = looks * self.chances[partner], 0
        while (mean := mean - self.random.expovariate(1)) > 0:
            orders += 1
        return orders

    def best(self, asked):
        """The bookings of an allocation that knows each partner's true chance."""
        room = bookings = 0
        for partner in sorted(range(len(asked)), key=self.chances.__getitem__, reverse=True):
            cost = 1 - LIMIT * self.chances[partner]
            looks = asked[partner] if cost <= 0 else min(asked[partner], max(room, 0) / cost)
            room, bookings = room - cost * looks, bookings + looks * self.chances[partner]
        return bookings


class Books:
    """Each partner's looks and orders over some days, and everyone's by day."""

    def __init__(self, days):
        self.by_day, self.length, self.days = deque(), days, []
        self.looks, self.orders = [0] * (PARTNERS + 1), [0] * (PARTNERS + 1)
        self.all_looks = self.all_orders = [0] * (PARTNERS + 1)
        self.earlier = [Day()] * (PARTNERS + 1)
        self.start_a_day()

    def start_a_day(self):
        if len(self.by_day) == self.length:
            for partner, (looks, orders) in enumerate(self.by_day.popleft()):
                self.looks[partner] = max(self.looks[partner] - looks, 0)
                self.orders[partner] -= orders
                faded = (each * sharing.DAILY_FADING for each in self.earlier[partner])
                self.earlier[partner] = Day(*_added(faded, (looks, orders)))
        self.by_day.append([[0, 0] for _ in self.looks])
        self.days.append(Day())

    def add(self, looks, orders):
        self.all_looks, self.all_orders = _added(self.all_looks, looks), _added(self.all_orders, orders)
        for partner, today in enumerate(self.by_day[-1]):
            self.looks[partner] += looks[partner]
            self.orders[partner] += orders[partner]
            today[0] += looks[partner]
            today[1] += orders[partner]
        self.days[-1] = Day(self.days[-1].looks + sum(looks), self.days[-1].orders + sum(orders))

    def period(self, step, is_monthly):
        if is_monthly:
            days, left = (
                self.days[step // PER_DAY // DAYS * DAYS :],
                -step % (DAYS * PER_DAY) or DAYS * PER_DAY,
            )
        else:
            days, left = ([Day()] * DAYS + self.days)[-DAYS:], -step % PER_DAY or PER_DAY
        return Period(LIMIT, 0, days, is_monthly, left * INTERVAL)


class Sharing:
    """L2B under `enforce`."""

    def __init__(self):
        self.pace, self.quiet = [0] * (PARTNERS + 1), {}

    def limits(self, period, books, asked):
        self.pace = [(before + now) / 2 for before, now in zip(self.pace, asked, strict=True)]
        clients = {
            partner: sharing.Client(
                books.looks[partner],
                books.orders[partner],
                pace,
                0,
                *books.earlier[partner],
                is_warned=partner in self.quiet,
            )
            for partner, pace in enumerate(self.pace)
        }
        shares = sharing.share(period, clients, INTERVAL)
        after = {each: shares.quiet_after(each, self.quiet.get(each)) for each in clients}
        self.quiet = {partner: quiet for partner, quiet in after.items() if quiet is not None}
        return {partner: most for partner, most in shares.searches.items() if partner in self.quiet}


class EachAlone:
    """Each partner is held to the ratio on its own orders over 30 days, plus one."""

    def limits(self, period, books, asked):
        return {
            partner: max(LIMIT * (books.orders[partner] + 1) - looks, 0)
            for partner, looks in enumerate(books.looks)
        }


class ReleasedRules:
    """Release 0.1.0's states, had they covered searches: T is the contract's limit, W 24 h and K 2."""

    terms = Terms(24, Decimal(LIMIT), 2)

    def __init__(self):
        self.standings, self.totals = [Standing()] * (PARTNERS + 1), deque(maxlen=PER_DAY + 1)

    def limits(self, period, books, asked):
        self.totals.append((books.all_looks, books.all_orders))
        (looks_then, orders_then), (looks, orders) = self.totals[0], self.totals[-1]
        for each, standing in enumerate(self.standings):
            measure = Measure(
                round(looks[each] - looks_then[each]), orders[each] - orders_then[each], self.terms
            )
            self.standings[each] = advance(standing, measure)
        return {
            partner: 0 for partner, standing in enumerate(self.standings) if standing.state == State.CONTROL
        }


class OneRateLimit:
    """First come, first served, at the rate that 6,000 orders a month would allow."""

    def limits(self, period, books, asked):
        part = LIMIT * 6000 / (DAYS * PER_DAY) / sum(asked)
        return {partner: searches * part for partner, searches in enumerate(asked)}


def simulate(policy_type, seed, demand, possible_orders, is_monthly, starts_over=False):
    """With `starts_over`, the first month counts under the contract too, though nothing was shed in it."""
    world, policy, books = World(seed, demand, possible_orders), policy_type(), Books(RECORD_DAYS)
    limits, usages, all_asked, kept, episodes = {}, [], [0] * (PARTNERS + 1), 0, 0
    for step in range(1, 3 * DAYS * PER_DAY + 1):
        asked = world.asked(step)
        looks = [min(searches, limits.get(partner, math.inf)) for partner, searches in enumerate(asked)]
        orders = [world.orders(*each) for each in enumerate(looks)]
        books.add(looks, orders)
        if step > 2 * DAYS * PER_DAY:
            all_asked, kept = _added(all_asked, asked), kept + _bookings(world, looks)
        if step == 3 * DAYS * PER_DAY and is_monthly:
            month = books.period(step - 1, is_monthly)
            usages.append(month.looks / month.allowance)
        if step == DAYS * PER_DAY and not starts_over:
            books.days = [Day()] * DAYS
        if step % PER_DAY == 0:
            books.start_a_day()
        period = books.period(step, is_monthly)
        if step > 2 * DAYS * PER_DAY and not is_monthly:
            usages.append(period.looks / period.allowance)
        warned = getattr(policy, "quiet", {})
        limits = policy.limits(period, books, asked) if step >= DAYS * PER_DAY else {}
        if step > 2 * DAYS * PER_DAY:
            episodes += len(getattr(policy, "quiet", {}).keys() - warned.keys())
    return {
        "kept": kept,
        "best": world.best(all_asked),
        "possible": _bookings(world, all_asked),
        "mean": statistics.fmean(usages),
        "time over": statistics.fmean(usage > 1 for usage in usages),
        "episodes": episodes / PARTNERS,
        "highest": max(usages),
    }


def _added(totals, more):
    return [total + each for total, each in zip(totals, more, strict=True)]


def _bookings(world, looks):
    """As expected, so that luck in the measured month is not taken for skill."""
    return sum(each * chance for each, chance in zip(looks, world.chances, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(201, 221))
    parser.add_argument("--demands", type=float, nargs="+", default=[1.2, 2, 3, 5])
    options = parser.parse_args()
    periods = {"rolling": False, "month": True}
    with ProcessPoolExecutor() as pool:

        def cells(policy_type, *world):
            runs = [pool.submit(simulate, policy_type, seed, *world) for seed in options.seeds]
            mean = {name: statistics.fmean(run.result()[name] for run in runs) for name in runs[0].result()}
            figures = mean["kept"] / mean["best"], 1 - mean["kept"] / mean["possible"]
            highest = [run.result()["highest"] for run in runs]
            figures += 1 - mean["best"] / mean["possible"], mean["mean"], mean["time over"], max(highest)
            over = f"{sum(each > 1 for each in highest)} of {len(runs)}"
            return [*(f"{figure:.1%}" for figure in figures), over, f"{mean['episodes']:.1f}"]

        header = ["Kept, of the best", "Lost", "The best loses", "Contract used", "Time over", "The most"]
        header += "Seeds ever over", "Episodes a partner"
        rows = (
            (period, f"{orders:,}", demand, *cells(Sharing, demand, orders, periods[period]))
            for period, orders, demand in product(periods, (6000, 600), options.demands)
        )
        table("Bookings under enforce", ["Period", "Possible orders", "Demand", *header], rows)
        rows = (
            (period, policy.__name__, *cells(policy, 2, 6000, periods[period]))
            for period, policy in product(periods, (Sharing, EachAlone, ReleasedRules, OneRateLimit))
        )
        table("At twice the demand, with 6,000 orders", ["Period", "Policy", *header], rows)
        table("The same, enforced from twice the limit", header, [cells(Sharing, 2, 6000, False, True)])


if __name__ == "__main__":
    main()
