"""How a dimension's state ran over a period, and what that cost."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from l2b.policy import State
from l2b.policy.replay import Change, Series
from ratelimits.core.clock import as_datetime


class Episode(NamedTuple):
    """An unbroken time in WARNING or in CONTROL."""

    state: str
    start: datetime
    end: datetime
    requests: int
    orders: range  # positions among the client's orders on the carrier, which its actions share

    @property
    def duration(self) -> timedelta:
        return self.end - self.start


class Timeline(NamedTuple):
    transitions: list[tuple[datetime, str]]
    episodes: list[Episode]

    @classmethod
    def of(
        cls, first: Change, changes: Iterable[Change], end: int, requests: Series, orders: Series, origin: int
    ) -> "Timeline":
        def moment(second: int) -> datetime:
            return as_datetime(origin + second)

        changes = list(changes)
        episodes = [
            Episode(
                state,
                moment(at),
                moment(until),
                requests.between(at, until),
                range(*orders.positions(at, until)),
            )
            for (at, state), (until, _) in pairwise([*_distinct([first, *changes]), Change(end, "")])
            if state != State.NORMAL
        ]
        return cls([(moment(at), state) for at, state in changes], episodes)

    @property
    def controlled(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.state == State.CONTROL]

    @property
    def time_in_control(self) -> timedelta:
        return sum((episode.duration for episode in self.controlled), timedelta())

    @property
    def time_in_warning(self) -> timedelta:
        return sum((episode.duration for episode in self.episodes), timedelta()) - self.time_in_control

    @property
    def orders_in_control(self) -> int:
        return sum(len(episode.orders) for episode in self.controlled)


def _distinct(changes: Iterable[Change]) -> Iterator[Change]:
    """A fresh warning is recorded as a transition, although the state stays."""
    state = None
    for change in changes:
        if change.state != state:
            state = change.state
            yield change
