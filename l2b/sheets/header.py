"""Finding the row that names a table's columns."""

import re
from collections.abc import Iterable, Sequence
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
        """The column that each of the header's cells stands for, or "" where it is empty."""
        listed = ", ".join(self.columns)
        if not header.matches:
            raise ValidationError(f"None of the first {TOP_ROWS} rows names the columns, which are {listed}.")
        known = {_spelling(name): name for name in self.columns}
        names = [known.get(_spelling(cell), "") for cell in header.cells]
        problems = []
        for cell, name in zip(header.cells[:MOST_COLUMNS], names, strict=False):
            if cell.strip() and not name:
                close = get_close_matches(cell.lower(), self.columns, n=1)
                advice = f"Did you mean “{close[0]}”?" if close else f"Remove it, or use one of {listed}."
                problems.append(f"There is no column “{cell.strip()[:80]}”. {advice}")
        problems += (f"The column “{name}” is there twice." for name in self.columns if names.count(name) > 1)
        problems += (f"The column “{name}” is missing." for name in self.required if name not in names)
        if problems:
            raise ValidationError([f"row {header.row}: {problem}" for problem in problems])
        while not names[-1]:
            names.pop()
        return names


def _spelling(name: str) -> str:
    """The same for booked_at, Booked at and bookedAt."""
    return re.sub(r"[\W_]", "", name).lower()
