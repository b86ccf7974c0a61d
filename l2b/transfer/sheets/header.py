"""Finding the row that names a table's columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from django.core.exceptions import ValidationError

# How far down and across the header is looked for.
TOP_ROWS = 50
MOST_COLUMNS = 100


class Header(NamedTuple):
    row: int
    cells: Sequence[str]
    matches: int


class Layout(NamedTuple):
    columns: Sequence[str]
    required: Sequence[str]
    most_rows: int
    identity: Sequence[str] = ()  # other columns are ignored only in a file that has all of these
    is_exported: bool = True  # so its text may have been escaped

    def find_header(self, rows: Iterable[Sequence[str]]) -> Header:
        """The first of the top rows that names the most columns. What is above it is a title."""
        known = set(map(_spelling, self.columns))
        candidates = (
            Header(number, cells, len(known.intersection(map(_spelling, cells[:MOST_COLUMNS]))))
            for number, cells in enumerate(islice(rows, TOP_ROWS), start=1)
        )
        return max(candidates, key=lambda header: header.matches, default=Header(0, [], 0))

    def names(self, header: Header) -> list[str]:
        """For each of the header's cells: its column, its own text if it names none, or "" if it is empty."""
        if not header.matches:
            listed = ", ".join(self.columns)
            raise ValidationError(f"None of the first {TOP_ROWS} rows names the columns, which are {listed}.")
        known = {_spelling(name): name for name in self.columns}
        names = [known.get(_spelling(cell), cell.strip()[:80]) for cell in header.cells[:MOST_COLUMNS]]
        if problems := [f"row {header.row}: {problem}" for problem in self._problems(names)]:
            raise ValidationError(list(problems))
        while not names[-1]:
            names.pop()
        return names

    def extra(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name and name not in self.columns]

    def _problems(self, names: list[str]) -> Iterator[str]:
        absent = [name for name in self.columns if name not in names]
        for name in self.extra(names):
            # "Airline" may be the carrier, and a rule with no carrier applies to them all.
            if close := get_close_matches(name.lower(), absent, n=1, cutoff=0.75):
                yield f"There is no column “{name}”. Did you mean “{close[0]}”?"
            elif unsaid := [column for column in absent if column in self.identity]:
                yield f"There is no column “{name}”. Rename or remove it, or add {', '.join(unsaid)}."
        yield from (f"The column “{name}” is there twice." for name in self.columns if names.count(name) > 1)
        yield from (f"The column “{name}” is missing." for name in absent if name in self.required)


def _spelling(name: str) -> str:
    """The same for booked_at, Booked at and bookedAt."""
    return re.sub(r"[\W_]", "", name).lower()
