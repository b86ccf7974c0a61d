"""Reading a table as people save it, a row at a time."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from django.core.exceptions import ValidationError

from l2b.conf import MEGABYTE
from l2b.transfer.sheets import delimited, escaping, workbooks
from l2b.transfer.sheets.header import Layout

MOST_BYTES = 1024 * MEGABYTE
MOST_PROBLEMS = 50
ROWS_BETWEEN_REPORTS = 1000
# These come along with pasted text, and cannot be seen.
INVISIBLE = "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # trimmed, for each column that the file has, extra ones too
    written: dict[str, str]  # the same, as the file has them


@dataclass
class Source:
    file: IO[bytes]
    name: str
    date_order: str = ""
    on_progress: Callable[[float], None] = lambda share_read: None
    warnings: list[str] = field(default_factory=list)

    def rows(self, layout: Layout) -> Iterator[Row]:
        size = self.file.seek(0, io.SEEK_END)
        self.file.seek(0)
        if size > MOST_BYTES:
            raise ValidationError(f"The file is over the limit of {MOST_BYTES // MEGABYTE:,} MB. Split it.")
        if self.name.lower().endswith(".xlsx"):
            header, rows = workbooks.read(self.file, size, layout)
            unescape = escaping.from_xlsx
        else:
            header, rows = delimited.read(self.file, layout)
            unescape = escaping.from_csv if layout.is_exported else escaping.unmarked
        names = layout.names(header)
        self.warnings += (f"The column “{name}” is ignored." for name in layout.extra(names))
        width, header_again = len(names), [unescape(_trimmed(cell)) for cell in header.cells[: len(names)]]

        for number, written in enumerate(rows, start=header.row + 1):
            if number - header.row > layout.most_rows:
                raise ValidationError(f"The file is over the limit of {layout.most_rows:,} rows. Split it.")
            if number % ROWS_BETWEEN_REPORTS == 0:
                self.on_progress(self.file.tell() / size)
            written += [""] * (width - len(written))
            cells = [unescape(_trimmed(cell)).strip() for cell in written]
            if not any(cells) or cells[:width] == header_again:
                continue
            named = dict(zip(names, cells, strict=False))
            if any(cells[width:]) or ("" in named and _has_unnamed(names, cells)):
                raise ValidationError(
                    f"row {number}: A value is in a column with no name. Name or remove the column, or put "
                    "quotation marks round a value that holds the separator."
                )
            named.pop("", None)
            yield Row(number, named, dict(zip(names, written, strict=False)))
        self.on_progress(1)


class Problems:
    """Collects the faults of many rows, so that one attempt shows them all."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, row: Row, error: ValidationError) -> None:
        self.messages.append(f"row {row.number}: {' '.join(error.messages)}")
        if len(self.messages) >= MOST_PROBLEMS:
            raise ValidationError([*self.messages, "There may be more."])

    def raise_any(self) -> None:
        if self.messages:
            raise ValidationError(list(self.messages))


def _trimmed(cell: str) -> str:
    return cell.strip().strip(INVISIBLE).strip()


def _has_unnamed(names: list[str], cells: list[str]) -> bool:
    return any(cell for name, cell in zip(names, cells, strict=False) if not name)
