"""An airline's contract over one period: looks ≤ limit * (paid orders + base orders)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple

from l2b.policy.states import State

DAY, WEEK = 86_400, 7
WARNING_PERCENT, BREACH_PERCENT = 80, 100
RECORD_DAYS = 30  # a client is judged on these, whatever the period
SLACK = 1e-6  # of a look: as floats, 8.2 * 15 is less than 123


class ContractStanding(NamedTuple):
    """The figures that ops see, wherever they see them. Those that need a limit are None without one."""

    looks: int
    orders: int
    limit: Decimal | None
    base_orders: int = 0
    price: Decimal | None = None

    @property
    def ratio(self) -> Decimal:
        return Decimal(self.looks) / max(self.orders + self.base_orders, 1)

    @property
    def allowance(self) -> Decimal | None:
        return self.limit and self.limit * max(self.orders + self.base_orders, 1)

    @property
    def usage_percent(self) -> Decimal | None:
        return self.looks * 100 / allowance if (allowance := self.allowance) else None

    @property
    def excess(self) -> int:
        return max(self.looks - int(allowance), 0) if (allowance := self.allowance) else 0

    @property
    def fee(self) -> Decimal | None:
        return None if self.price is None or self.limit is None else self.price * self.excess

    @property
    def tone(self) -> str:
        if self.reaches(BREACH_PERCENT):
            return State.CONTROL
        return State.WARNING if self.reaches(WARNING_PERCENT) else State.NORMAL

    def reaches(self, percent: int) -> bool:
        return (allowance := self.allowance) is not None and self.looks * 100 >= percent * allowance


class Day(NamedTuple):
    looks: float = 0
    orders: float = 0


@dataclass(frozen=True)
class Period:
    limit: float
    base_orders: int
    days: Sequence[Day]  # the oldest first, and today last
    is_monthly: bool
    seconds_left: float  # until the month ends, or else until the oldest day drops out
    before: Sequence[Day] = ()  # while it is under a week old, the rest of the last seven days

    @cached_property
    def looks(self) -> float:
        return max(sum(day.looks for day in self.days), 0)

    @cached_property
    def orders(self) -> float:
        return max(sum(day.orders for day in self.days), 0)

    @property
    def allowance(self) -> float:
        return self.allowance_for(self.orders)

    @property
    def seconds(self) -> float:
        """Its whole length."""
        return (len(self.days) - 1 + math.ceil(self.seconds_left / DAY)) * DAY

    def forecast(self) -> Day:
        """The totals when it is next measured whole: at the month's end, or once each day has dropped out.

        The days to come are taken to be like the last week's.
        """
        today = -self.seconds_left % DAY / DAY  # the part of it that has gone
        week = list(dropwhile(lambda day: not any(day), [*self.before, *self.days][-WEEK:]))
        length = max(len(week) - 1 + today, 1 / 24)
        daily = Day(sum(day.looks for day in week) / length, sum(day.orders for day in week) / length)
        if self.is_monthly:
            left = self.seconds_left / DAY
            return Day(self.looks + daily.looks * left, self.orders + daily.orders * left)
        return Day(daily.looks * len(self.days), daily.orders * len(self.days))

    @cached_property
    def margins(self) -> list[tuple[float, float]]:
        """For each time that the airline will measure it: the seconds until then, and the looks to spare."""
        looks, orders = self.looks, self.orders
        if self.is_monthly:
            return [(self.seconds_left, self.allowance - looks)]
        margins = [(0.0, self.allowance - looks)]
        for later, dropped in enumerate(self.days[:-1]):
            looks, orders = looks - dropped.looks, orders - dropped.orders
            margins.append((self.seconds_left + later * DAY, self.allowance_for(orders) - looks))
        return margins

    def room(self, earned_a_second: float = 0) -> float:
        """The looks that can be spent now, and leave it holding whenever the airline measures it."""
        return min(spare + earned_a_second * due_in for due_in, spare in self.margins)

    def allowance_for(self, orders: float) -> float:
        """With no order and no base, one order's worth."""
        return self.limit * max(orders + self.base_orders, 1)
