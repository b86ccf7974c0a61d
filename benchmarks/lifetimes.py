"""Stale answers under the real policy, beside a fixed lifetime that saves as many calls."""

import argparse
import statistics
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from operator import add

from fares import CALLS, Fares
from harness import table

from l2b.policy import lifetimes
from l2b.policy.lifetimes import Model, Seen, Terms

WARM_UP, MEASURED, RECOVERY = 40, 80, 12  # evaluations
TARGET = 0.02


def calls_of(seed, sale, **world):
    """By evaluation: each call's time, search and true price. The sale starts midway."""
    fares, intervals = Fares(seed, **world), []
    for interval in range(WARM_UP + MEASURED):
        if sale and interval == WARM_UP + MEASURED // 2:
            fares.start_a_sale(sale)
        times = sorted(interval + fares.random.random() for _ in range(CALLS))
        intervals.append([(now, search := fares.search(), fares.price(search, now)) for now in times])
    return intervals


def learned(intervals, longest):
    """For each evaluation, the calls saved and the stale answers."""
    terms, kept = Terms(longest, TARGET, learns=True), {}
    model = Model.cautious(terms, 1)
    for calls in intervals:
        seen, saved, stale, pace = defaultdict(Seen), 0, 0, model.pace if model.has_evidence else None
        for now, search, price in calls:
            market, band = str(search[0]), lifetimes.band_of(search[1])
            rate = model.rate_of(market) if market in model.markets else None
            lifetime = lifetimes.lifetime(terms, pace, rate, band, 1)
            stored_at, old_price, ages = kept.get(search, (-terms.remembered - 1, None, 0))
            age, has_changed, new = now - stored_at, price != old_price, Seen(1)
            if lifetime.allows(age, ages + age):
                kept[search], new = (stored_at, old_price, ages + age), Seen(1, lifetime.risk(age))
                saved, stale = saved + 1, stale + has_changed
            else:
                kept[search] = now, price, 0
                if age <= terms.remembered:
                    new = Seen(1, 0, *lifetime.evidence(age, ages + age, has_changed))
            seen[market, band] = Seen(*map(add, seen[market, band], new))
        model.learn(seen, terms)
        yield saved, stale


def fixed(intervals, lifetime):
    kept = {}
    for calls in intervals:
        saved = stale = 0
        for now, search, price in calls:
            if search in kept and now - kept[search][0] <= lifetime:
                saved, stale = saved + 1, stale + (kept[search][1] != price)
            else:
                kept[search] = now, price
        yield saved, stale


def shares(outcomes):
    return [sum(each) / len(outcomes) / CALLS for each in zip(*outcomes, strict=True)]


def fixed_that_saves(intervals, share, longest):
    """Its lifetime, and its stale share."""
    low, high = 0, longest
    for _ in range(16):
        saved, stale = shares(list(fixed(intervals, middle := (low + high) / 2))[WARM_UP:])
        low, high = (middle, high) if saved < share else (low, middle)
    return middle, stale


def simulate(seed, longest, sale, world):
    intervals = calls_of(seed, sale, **world)
    outcomes, midway = list(learned(intervals, longest)), WARM_UP + MEASURED // 2
    saved, stale = shares(outcomes[WARM_UP:])
    parts = outcomes[WARM_UP:midway], outcomes[midway + RECOVERY :][:RECOVERY], outcomes[midway:][:RECOVERY]
    return saved, stale, fixed_that_saves(intervals, saved, longest)[1], *(shares(each)[1] for each in parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(301, 321))
    seeds = parser.parse_args().seeds
    cases = {
        "Markets differ": (900, 0, {}),
        "A sale everywhere": (900, 1, {}),
        "A sale in a quarter": (900, 0.25, {}),
        "All markets alike": (900, 0, {"sigma": 0}),
        "400 markets, and a sale": (900, 1, {"markets": 400}),
        "No result over 3 evaluations old": (3, 1, {}),
    }
    with ProcessPoolExecutor() as pool:

        def row(name):
            runs = [run.result() for run in [pool.submit(simulate, seed, *cases[name]) for seed in seeds]]
            saved, stale, of_fixed, before, after, during = map(statistics.fmean, zip(*runs, strict=True))
            against_target = (before, during, after, max(run[1] for run in runs))
            return (
                name,
                f"{saved:.1%}",
                f"{stale:.2%}",
                f"{of_fixed:.2%}",
                f"{stale / of_fixed:.2f}",
                *(f"{each / TARGET:.2f}" for each in against_target),
            )

        header = ["Fares", "Saved", "Stale", "A fixed lifetime's", "Ratio"]
        header += "Of the target: before midway", "The next 12", "The 12 after", "Worst seed, overall"
        table("Learned lifetimes", header, map(row, cases))


if __name__ == "__main__":
    main()
