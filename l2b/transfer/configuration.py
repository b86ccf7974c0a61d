"""Carriers and rules: each row is an entry of the configuration file, and is checked as one."""

import re
from collections.abc import Iterator
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db.models import IntegerField, QuerySet

from l2b.models import Carrier, Rule
from l2b.transfer import config
from l2b.transfer.config.exporting import written
from l2b.transfer.config.sections import Entry, Section, section_of
from l2b.transfer.config.values import NUMBER_FIELDS
from l2b.transfer.kind import Exportable, Report
from l2b.transfer.sheets import numbers
from l2b.transfer.sheets.damage import damage_to
from l2b.transfer.sheets.header import Layout
from l2b.transfer.sheets.reading import Row, Source
from l2b.transfer.sheets.writing import Rows

MOST_ROWS = 200_000
PERCENT = "_percent"


class Configuration(Exportable):
    required: tuple[str, ...] = ()

    @property
    def section(self) -> Section:
        return section_of(self.model)

    @property
    def layout(self) -> Layout:
        return Layout(
            list(dict.fromkeys([*self.section.identity, *self.section.fields])),
            self.required,
            MOST_ROWS,
            self.section.identity,
        )

    def load(self, source: Source, *, dry_run: bool) -> Report:
        try:
            changes = config.apply_entries({self.section: self._entries(source)}, dry_run=dry_run)
        except config.InvalidConfiguration as error:
            raise ValidationError(list(error.problems)) from None
        own = changes.by_model[self.model]
        new, changed = len(own.created), len(own.updated)
        summary = f"{new:,} new, {changed:,} changed, {len(own.places) - new - changed:,} unchanged."
        return Report(summary, list(changes.differences()), changes.effects)

    def dump(self, queryset: QuerySet[Any]) -> Rows:
        columns = self.layout.columns
        for row in queryset.select_related(*self.section.references).iterator():
            yield [_cell(name, written(getattr(row, name))) for name in columns]

    def _entries(self, source: Source) -> Iterator[Entry]:
        fields = self.section.fields
        for row in source.rows(self.layout):
            # An empty cell empties a field that may be empty, and leaves any other as it is.
            given = [
                name for name, text in row.cells.items() if name in fields and (text or fields[name].blank)
            ]
            yield Entry(f"row {row.number}", {name: self._value(row, name) for name in given})

    def _value(self, row: Row, name: str) -> str | list[str]:
        text, field = row.cells[name], self.section.fields[name]
        if isinstance(field, ArrayField):
            return re.findall(r"[^\s,;]+", text)
        try:
            if name.endswith(PERCENT):
                return numbers.percentage(text)
            if isinstance(field, NUMBER_FIELDS):
                return numbers.plain(text, whole=isinstance(field, IntegerField))
            if damage := damage_to(row.written[name]):
                raise ValidationError(damage)
        except ValidationError as error:
            raise ValidationError(f"row {row.number}: {name}: {error.message}") from None
        return text


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(value)
    is_like_a_fraction = name.endswith(PERCENT) and numbers.FRACTION.fullmatch(str(value))
    return f"{value}%" if is_like_a_fraction else value


class Carriers(Configuration):
    model = Carrier
    required = ("code",)


class Rules(Configuration):
    model = Rule
