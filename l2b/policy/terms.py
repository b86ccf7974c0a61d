from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

WINDOW_HOURS = (6, 12, 24, 48)


class Action(StrEnum):
    VERIFY = "VERIFY"
    GET_OFFERS = "GET_OFFERS"
    GET_OFFER_PRICE = "GET_OFFER_PRICE"
    GET_SEAT = "GET_SEAT"
    GET_LUGGAGE = "GET_LUGGAGE"
    ORDER = "ORDER"
    SEARCH = "SEARCH"


class Mode(StrEnum):
    SHADOW = "shadow"  # only ops see it
    OBSERVE = "observe"  # headers and notices, but never blocks
    ENFORCE = "enforce"


class OnMiss(StrEnum):
    """What a call in CONTROL gets when there is no degraded result for it."""

    REJECT = "reject"
    LIVE = "live"


class Terms(NamedTuple):
    """What a rule says, apart from whom it applies to."""

    window_hours: int
    limit: Decimal
    base_orders: int
    mode: str = Mode.OBSERVE
    warn_percent: Decimal = Decimal(80)
    control_percent: Decimal = Decimal(100)
    release_percent: Decimal = Decimal(90)
    recover_percent: Decimal = Decimal(70)
    control_after: int = 3
    release_after: int = 3
    recover_after: int = 3
    on_miss: str = OnMiss.REJECT

    def problems(self) -> dict[str, str]:
        """By field, what breaks recover < warn ≤ control and recover ≤ release ≤ control."""
        problems = {}
        if self.recover_percent >= self.warn_percent:
            problems["recover_percent"] = f"It must be below warn_percent, {self.warn_percent}."
        if self.warn_percent > self.control_percent:
            problems["warn_percent"] = f"It must not be above control_percent, {self.control_percent}."
        if not self.recover_percent <= self.release_percent <= self.control_percent:
            problems["release_percent"] = (
                f"It must be from recover_percent, {self.recover_percent}, "
                f"to control_percent, {self.control_percent}."
            )
        return problems
