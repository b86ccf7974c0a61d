"""Dimensions as a review holds them. Models would take a third of its time to load and read."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from l2b.models import Dimension
from l2b.policy import Standing


@dataclass(slots=True, eq=False)
class Record:
    """The columns of one `Dimension`."""

    pk: int
    account_id: int
    carrier: str
    action: str
    state: str
    rising: int
    falling: int
    requests: int
    paid_orders: int
    granted_orders: int
    override: str
    usage_percent: float | None
    terms_id: int | None
    last_slot: datetime
    last_snapshot: datetime | None
    window_end: datetime | None
    evaluated_at: datetime | None

    @property
    def standing(self) -> Standing:
        return Standing(self.state, self.rising, self.falling)


COLUMNS = [field.name for field in fields(Record)]
FIRST_MOMENT = COLUMNS.index("last_slot")


def load(dimensions: QuerySet[Dimension]) -> list[Record]:
    # Thousands of rows share a few moments, so those come as text and each is parsed once.
    moments = [Cast(name, TextField()) for name in COLUMNS[FIRST_MOMENT:]]
    parse: Callable[[Any], Any] = cache(lambda text: text and datetime.fromisoformat(text))
    rows = dimensions.values_list(*COLUMNS[:FIRST_MOMENT], *moments)
    return [Record(*row[:FIRST_MOMENT], *map(parse, row[FIRST_MOMENT:])) for row in rows]
