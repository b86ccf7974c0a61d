"""What fares and hotel rates have in common. Money is in US dollars."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Self

CURRENCY = "USD"
PRICE_RISE = Decimal("1.2")


class Trigger(StrEnum):
    """Destinations that make something go wrong, so that a partner can rehearse it."""

    PRICE_CHANGE = "ZZP"
    SOLD_OUT = "ZZS"
    SLOW = "ZZL"
    EXPIRED = "ZZX"
    DECLINED = "ZZD"
    NO_RESULTS = "ZZN"


def pick(choices: range, *facts: object) -> int:
    """Looks random, but the same facts always give the same choice."""
    digest = hashlib.sha256(" ".join(map(str, facts)).encode()).digest()
    return choices[int.from_bytes(digest) % len(choices)]


@dataclass(frozen=True, kw_only=True)
class BaseProduct(ABC):
    number: int  # its place among its query's products
    is_checked: bool = False  # the buyer has been told today's price
    currency = CURRENCY

    @property
    @abstractmethod
    def destination(self) -> str: ...

    def checked(self) -> Self:
        return replace(self, is_checked=True)

    def at_current_price(self, listed: int) -> Decimal:
        has_risen = self.is_checked and self.destination == Trigger.PRICE_CHANGE
        return listed * PRICE_RISE if has_risen else Decimal(listed)
