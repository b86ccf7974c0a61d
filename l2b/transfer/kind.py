from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Model, QuerySet

from l2b.transfer.sheets.header import Layout
from l2b.transfer.sheets.reading import Source
from l2b.transfer.sheets.writing import Rows


class Report(NamedTuple):
    """What an import did, or would do."""

    summary: str
    details: Sequence[str] = ()
    effects: Sequence[str] = ()


class Kind(ABC):
    """Something that can be imported."""

    model: type[Model]

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def load(self, source: Source, *, dry_run: bool) -> Report:
        """Import every row, or raise `ValidationError` and import none."""


class Exportable(Kind):
    @abstractmethod
    def dump(self, queryset: QuerySet[Any]) -> Rows:
        """Rows in the layout's columns, which `load` reads back unchanged."""
