"""Sharing a contract's room among the clients, for the interval until the next evaluation.

A look costs 1 - limit * p of the room, where p is the client's chance of booking, so one who converts well
makes room. Paces go by the traffic and not by the clock, so this holds for a short trial as for a month.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from l2b.policy.contracts import SLACK, Period

K = TypeVar("K", bound=Hashable)

# Room is spread over this part of the traffic on record. Spent faster, it would go to poor clients after a
# lucky hour and be taken from fair ones after an unlucky one. A month is measured once, so it can be calmer.
ROLLING_SPREAD, MONTHLY_SPREAD = 0.4, 0.8
MOST_SPREAD = 0.1  # of what the orders on record allow. More room than this is given out at once
# Kept in reserve: deviations of the orders expected meanwhile, up to a part of the allowance.
DEVIATIONS, MOST_RESERVED = 3, 0.02
FLOOR_ORDERS, FLOOR_PART = 15, 0.015  # the lesser is kept for protected clients, who look before they book
RELIED_ON = 0.3  # of what protected clients would earn, to make up for days that will drop out
CREDIT = 2  # deviations of the orders on record that are not yet this month's
TRICKLE = 0.01  # of the allowance, spread over the period, and again of what is being added to it
HEADROOM = 2  # a warned client that is let in whole may grow by this much before the next evaluation
NOTICE = 3  # a client is warned when so few of its intervals are left, as it takes two to shed it
QUIET_EVALUATIONS = 12  # without any need to shed, which end an episode


class Client(NamedTuple):
    looks: float  # these two over its record
    orders: float
    searches: float  # that it asks for in an interval, shed or not
    other_looks: float = 0  # in an interval
    granted_orders: int = 0
    is_exempt: bool = False
    is_warned: bool = False

    def cost(self, limit: float) -> float:
        """Most clients convert below the limit, so each starts as if it had made half an order on it."""
        return 1 - limit * (self.orders + 0.5) / (self.looks + limit)

    def is_protected(self, limit: float) -> bool:
        return self.is_exempt or self.looks <= limit * (self.orders + self.granted_orders) + SLACK

    def is_untried(self, limit: float) -> bool:
        """It has not been warned, and bad luck alone could explain its record."""
        return not self.is_warned and self.looks <= limit * (self.orders + 1 + math.sqrt(self.orders))


class Shares(NamedTuple, Generic[K]):
    short: set[K]  # those who get less than they ask for, or would if they had been warned
    searches: dict[K, float]  # the most for each that was warned and is not protected
    is_beyond_control: bool  # the airline will find it over, whoever is shed now


def share(period: Period, clients: Mapping[K, Client], seconds: float) -> Shares[K]:
    limit, is_over = period.limit, period.looks > period.allowance + SLACK
    sheddable = {key: each for key, each in clients.items() if not each.is_protected(limit)}
    earned = _earned(clients.values(), sheddable.values(), limit)
    is_beyond_control = is_over and (not period.is_monthly or period.room(max(earned, 0) / seconds) < 0)
    if is_over or earned <= 0:
        # Only orders can mend that, and nobody could make one if all were shed before their first.
        sheddable = {key: each for key, each in sheddable.items() if not each.is_untried(limit)}
        earned = _earned(clients.values(), sheddable.values(), limit)

    trickle = _trickles(period, clients.values(), seconds) / max(len(sheddable), 1)
    trickles = sum(min(each.searches, trickle) for each in sheddable.values())
    # The room counts on the orders that looks will bring. What is left does not, so it holds if none comes.
    spare = _spare(period, clients.values(), max(earned, 0) / seconds)
    room, left = _room(period, clients.values(), seconds, spare) + earned - trickles, spare - trickles
    shares = Shares[K](set(), {}, is_beyond_control)
    for key, client in sorted(sheddable.items(), key=lambda pair: pair[1].cost(limit)):
        wanted, cost = max(client.searches - trickle, 0), client.cost(limit)
        affordable = max(min(room / cost, left), 0)
        # A pause ends no episode while the contract is lost, as the next would start with two free intervals.
        if affordable < wanted or (is_beyond_control if client.is_warned else 0 < wanted > left / NOTICE):
            shares.short.add(key)
        if client.is_warned:
            shares.searches[key] = trickle + min(affordable, max(HEADROOM * wanted, room))
            wanted = min(wanted, affordable)
        room, left = room - cost * wanted, left - wanted
    return shares


def quiet_after(quiet: int | None, is_short: bool) -> int | None:
    """For how many evaluations a client's episode has needed no shedding, or None if it is in none."""
    if is_short:
        return 0
    return None if quiet is None or quiet + 1 >= QUIET_EVALUATIONS else quiet + 1


def _earned(clients: Iterable[Client], sheddable: Iterable[Client], limit: float) -> float:
    """The room that an interval's calls would make if all that may be shed were."""
    everything = sum(each.cost(limit) * (each.searches + each.other_looks) for each in clients)
    return sum(each.cost(limit) * each.searches for each in sheddable) - everything


def _spare(period: Period, clients: Iterable[Client], earned_a_second: float) -> float:
    spare = period.room(RELIED_ON * earned_a_second)
    if period.is_monthly:
        # It starts with no orders, so it may be over for a while, by less and less as they come.
        last_months = max(sum(each.orders for each in clients) - period.orders, 0)
        spare = min(spare, period.room() + CREDIT * period.limit * math.sqrt(last_months))
    return spare - _floor(period)


def _room(period: Period, clients: Collection[Client], seconds: float, spare: float) -> float:
    """This interval's part of what is spare. It is below zero while the reserve is being made up."""
    on_record = max(period.orders + period.base_orders, sum(each.orders for each in clients), 1)
    orders = on_record * (MONTHLY_SPREAD if period.is_monthly else ROLLING_SPREAD)
    part = sum(each.searches + each.other_looks for each in clients) / (period.limit * orders)
    if period.is_monthly:
        # Early in a month, what is only expected would be spent on whoever happens to be searching.
        part, spare = max(part, seconds / max(period.seconds_left, seconds)), period.room() - _floor(period)
    part = min(part, 1)
    expected_orders = min(_expected_orders(clients) / part, orders) if part else 0
    reserve = min(DEVIATIONS * period.limit * math.sqrt(expected_orders), MOST_RESERVED * period.allowance)
    return max(part * (spare - reserve), spare - MOST_SPREAD * period.limit * on_record)


def _floor(period: Period) -> float:
    return min(FLOOR_ORDERS * period.limit, FLOOR_PART * period.allowance)


def _trickles(period: Period, clients: Iterable[Client], seconds: float) -> float:
    """A share of the allowance. As a share of its own demand, a robot's could be any size."""
    booking = [each for each in clients if each.looks <= period.limit * each.orders]
    return TRICKLE * (period.allowance * seconds / period.seconds + period.limit * _expected_orders(booking))


def _expected_orders(clients: Iterable[Client]) -> float:
    return sum(
        (each.searches + each.other_looks) * min(each.orders / each.looks, 1)
        for each in clients
        if each.looks
    )
