"""Simulated fares, whose true prices are known, and travellers who search for them."""

import itertools
import random

CALLS = 200  # between two evaluations, which is also the unit of time here
DAYS_AHEAD = (1, 3, 5, 10, 18, 30, 50, 90)
USUAL_RATE = 0.02  # changes in that time
SALE = 5  # times the pace


class Fares:
    """Markets differ in pace by `sigma`, and prices then also move faster close to departure."""

    def __init__(self, seed, markets=40, sigma=1.5):
        self.random = draw = random.Random(seed)
        paces = [USUAL_RATE * draw.lognormvariate(0, sigma) for _ in range(markets)]
        dates = [draw.sample(DAYS_AHEAD, len(DAYS_AHEAD)) for _ in paces]
        self.searches = [(market, days) for market in range(markets) for days in dates[market]]
        self.rates = {
            (market, days): paces[market] * ((14 / days) ** 0.5 if sigma else 1)
            for market, days in self.searches
        }
        popularity = (1 / (market * date) for market in range(1, markets + 1) for date in range(1, 9))
        self.weights = list(itertools.accumulate(popularity))
        self.prices = dict.fromkeys(self.searches, (0, 0.0))

    def start_a_sale(self, part=1):
        """In that part of the markets."""
        for market, days in self.searches:
            self.rates[market, days] *= SALE if market % round(1 / part) == 0 else 1

    def search(self):
        return self.random.choices(self.searches, cum_weights=self.weights)[0]

    def price(self, search, now):
        """Ask in order of time."""
        price, since = self.prices[search]
        price += self.random.expovariate(self.rates[search]) < now - since
        self.prices[search] = price, now
        return price
