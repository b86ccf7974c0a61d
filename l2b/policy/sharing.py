"""Sharing a contract's room among the clients, for the interval until the next evaluation.

A look costs 1 - limit * p of the room, where p is the client's chance of booking, so one who converts well
makes room. That, and a part of what is spare, goes to the rest in order of p.
"""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from l2b.policy.contracts import DAY, RECORD_DAYS, SLACK, Period

K = TypeVar("K", bound=Hashable)

# What came before a client's record still tells of it, above all if it has been shed since. It fades by the
# day, and weighs at most this many orders' worth of looks, so that a change of habit shows soon.
DAILY_FADING, MOST_EARLIER = 0.99, 15
# Kept in reserve: deviations of a day's orders, or of those left in a month, which is measured only once.
ROLLING_DEVIATIONS, MONTHLY_DEVIATIONS = 2, 1
MOST_RESERVED = 0.04  # of the allowance. Any more is given out at once
MOST_PUT_BY = 0.1  # the same, of room that must be earned again when its days drop out
FLOOR_ORDERS, FLOOR_PART = 10, 0.01  # the lesser is kept for protected clients, who look before they book
RELIED_ON = 0.5  # of what protected clients would earn, to make up for days that will drop out
CREDIT = 2  # deviations of the orders on record that are not yet this month's
PEAK = 4  # times its usual pace of orders is the most that a client is expected to make, whatever it asks
TRICKLE = 0.01  # of the allowance, spread over the period
HEADROOM = 2  # a warned client that is let in whole may grow by this much before the next evaluation
NOTICE = 3  # a client is warned when so few of its intervals are left, as it takes two to shed it
# Evaluations without any need to shed, which end an episode. While it is at risk, the day's rhythm and each
# order move a client in and out.
QUIET_EVALUATIONS, QUIET_EVALUATIONS_AT_RISK = 12, 288


class Client(NamedTuple):
    looks: float  # these two over its record
    orders: float
    searches: float  # that it asks for in an interval, shed or not
    other_looks: float = 0  # in an interval
    earlier_looks: float = 0  # these two from before its record, faded
    earlier_orders: float = 0
    granted_orders: int = 0
    is_exempt: bool = False
    is_warned: bool = False

    def cost(self, limit: float) -> float:
        """Each starts as if it had made one order on the limit, so one that is little known gets tried."""
        looks, orders = self.looks + limit, self.orders + 1
        if self.earlier_looks:
            weight = min(MOST_EARLIER * limit / self.earlier_looks, 1)
            looks, orders = looks + weight * self.earlier_looks, orders + weight * self.earlier_orders
        return 1 - limit * orders / looks

    def is_protected(self, limit: float) -> bool:
        return self.is_exempt or self.looks <= limit * (self.orders + self.granted_orders) + SLACK

    def is_untried(self, limit: float) -> bool:
        """It has not been warned, and bad luck alone could explain its record."""
        return not self.is_warned and self.looks <= limit * (self.orders + 1 + math.sqrt(self.orders))


class Shares(NamedTuple, Generic[K]):
    short: set[K]  # those who get less than they ask for, or would if they had been warned
    searches: dict[K, float]  # the most for each that was warned and is not protected
    is_beyond_control: bool  # the airline will find it over, whoever is shed now

    def quiet_after(self, key: K, quiet: int | None) -> int | None:
        """For how many evaluations a client's episode has needed no shedding, or None if it is in none."""
        if key in self.short:
            return 0
        is_at_risk = key in self.searches and self.short
        ends_at = QUIET_EVALUATIONS_AT_RISK if is_at_risk else QUIET_EVALUATIONS
        return None if quiet is None or quiet + 1 >= ends_at else quiet + 1


def share(period: Period, clients: Mapping[K, Client], seconds: float) -> Shares[K]:
    limit, is_over = period.limit, period.looks > period.allowance + SLACK
    costs = {key: each.cost(limit) for key, each in clients.items()}
    sheddable = [key for key, each in clients.items() if not each.is_protected(limit)]
    earned = _earned(clients, costs, sheddable, limit, seconds)
    is_beyond_control = is_over and (not period.is_monthly or _month_is_lost(period, clients, sheddable))
    if is_over or earned <= 0:
        # Only orders can mend that, and nobody could make one if all were shed before their first.
        sheddable = [key for key in sheddable if not clients[key].is_untried(limit)]
        earned = _earned(clients, costs, sheddable, limit, seconds)

    on_record = sum(each.orders for each in clients.values())
    # A share of the allowance. As a share of its own demand, a robot's could be any size.
    trickle = TRICKLE * period.allowance * seconds / period.seconds / max(len(sheddable), 1)
    trickles = {key: min(clients[key].searches, trickle) for key in sheddable}
    # The room counts on the orders that looks will bring. What is left does not, so it holds if none comes.
    left = _left(period, on_record, max(earned, 0) / seconds) - sum(trickles.values())
    room = earned + _room(period, on_record, left, seconds)
    room -= sum(costs[key] * trickles[key] for key in sheddable)
    shares = Shares[K](set(), {}, is_beyond_control)
    for key in sorted(sheddable, key=costs.__getitem__):
        client, cost = clients[key], costs[key]
        wanted = client.searches - trickles[key]
        affordable = max(min(room / cost, left) if cost > 0 else left, 0)
        # A pause ends no episode while the contract is lost, as the next would start with two free intervals.
        if affordable < wanted or (is_beyond_control if client.is_warned else 0 < wanted > left / NOTICE):
            shares.short.add(key)
        if client.is_warned:
            shares.searches[key] = trickle + min(affordable, max(HEADROOM * wanted, room))
            wanted = min(wanted, affordable)
        room, left = room - cost * wanted, left - wanted
    return shares


def _earned(
    clients: Mapping[K, Client],
    costs: Mapping[K, float],
    sheddable: Iterable[K],
    limit: float,
    seconds: float,
) -> float:
    """The room that an interval's calls would make if all that may be shed were."""
    earned, shed, peak = 0.0, set(sheddable), PEAK * limit * seconds / (RECORD_DAYS * DAY)
    for key, each in clients.items():
        if looks := each.other_looks + (0 if key in shed else each.searches):
            earned += min((1 - costs[key]) * looks, peak * (each.orders + 1)) - looks
    return earned


def _month_is_lost(period: Period, clients: Mapping[K, Client], sheddable: Iterable[K]) -> bool:
    """Though all that may be shed were from now on, and no order were lost by it."""
    forecast, on_record = period.forecast(), sum(each.looks for each in clients.values())
    part = sum(clients[key].looks for key in sheddable) / on_record if on_record else 0
    return forecast.looks - part * (forecast.looks - period.looks) > period.allowance_for(forecast.orders)


def _room(period: Period, on_record: float, left: float, seconds: float) -> float:
    """This interval's part of what is spare. It is below zero while the reserve is being made up.

    Spent faster, it would go to poor clients after a lucky hour, and come from fair ones after a bad one.
    """
    daily_orders, size = on_record / RECORD_DAYS, _size(period, on_record)
    at_once = period.room() - MOST_RESERVED * size
    if period.is_monthly:
        deviations = MONTHLY_DEVIATIONS * math.sqrt(daily_orders * period.seconds_left / DAY)
        spare = period.room() - _floor(period, on_record) - period.limit * deviations
        a_second = spare / max(period.seconds_left, seconds)
    else:
        reserve = _floor(period, on_record) + period.limit * ROLLING_DEVIATIONS * math.sqrt(daily_orders)
        # A shortfall is made up before its day comes, and what is spare must last until that day ends.
        a_second = min(
            (spare - reserve) / max(due_in + DAY * (spare > reserve), DAY) for due_in, spare in period.margins
        )
        at_once = max(at_once, left - MOST_PUT_BY * size)
    return max(a_second * seconds, at_once)


def _left(period: Period, on_record: float, earned_a_second: float) -> float:
    left = period.room(RELIED_ON * earned_a_second)
    if period.is_monthly:
        # It starts with no orders, so it may be over for a while, by less and less as they come.
        left = min(left, period.room() + CREDIT * period.limit * math.sqrt(max(on_record - period.orders, 0)))
    return left - _floor(period, on_record)


def _size(period: Period, on_record: float) -> float:
    """The allowance of a whole period."""
    return max(period.allowance, period.limit * on_record) if period.is_monthly else period.allowance


def _floor(period: Period, on_record: float) -> float:
    return min(FLOOR_ORDERS * period.limit, FLOOR_PART * _size(period, on_record))
