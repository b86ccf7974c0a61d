"""Writing a table. Text never becomes a formula."""

import csv
import io
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from typing import IO, Any

from django.db import transaction
from django.http import FileResponse

from l2b.transfer.sheets import escaping

Rows = Iterable[Sequence[object]]

MOST_XLSX_ROWS = 1_048_575


def download(name: str, columns: Sequence[str], rows: Rows) -> FileResponse:
    """A response that saves the table under this name, which ends in .csv or .xlsx."""
    # On disk, so that a slow download holds neither memory nor a database connection.
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    write = _write_xlsx if name.endswith(".xlsx") else _write_csv
    # The rows may come from a cursor, and behind PgBouncer a cursor lasts only as long as its transaction.
    with transaction.atomic():
        write(file, chain([columns], rows))
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=name)


def _write_csv(file: IO[bytes], rows: Rows) -> None:
    # Without the byte order mark, Excel misreads every letter beyond ASCII.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    csv.writer(text).writerows(
        [escaping.to_csv(value) if isinstance(value, str) else _plain(value) for value in row] for row in rows
    )
    text.detach()


def _write_xlsx(file: IO[bytes], rows: Rows) -> None:
    # Imported here because it would slow the start of every worker and command.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> Any:
        if value in (None, ""):
            return None
        if type(value) in (int, float, Decimal):
            return value
        text = WriteOnlyCell(sheet, escaping.to_xlsx(str(_plain(value))))
        text.data_type = "s"
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(file)


def _plain(value: object) -> object:
    match value:
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case datetime():
            # As text even in xlsx, whose dates hold neither a zone nor microseconds.
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return value
