"""Reading xlsx."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from django.core.exceptions import ValidationError

from l2b.conf import MEGABYTE
from l2b.transfer.sheets.damage import Reformatted
from l2b.transfer.sheets.header import MOST_COLUMNS, TOP_ROWS, Header, Layout
from l2b.transfer.sheets.writing import MOST_XLSX_ROWS
from ratelimits.core import compat

MOST_UNPACKED_BYTES = 1024 * MEGABYTE
# Real workbooks unpack to 10 or 20 times their size.
MOST_EXPANSION = 100
# A spreadsheet keeps only so many digits of a number.
DIGITS_KEPT = 15
# In a number's format: text that is shown as it is, and what changes no digit of a positive number.
LITERAL = re.compile(r'"[^"]*"|\\.')
PADDING = re.compile(r"_.|;.*")
MERGED_ROWS = re.compile(rb'mergeCell ref="([A-Z]+(\d{1,7}):[A-Z]+(\d{1,7}))"')
UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
DAMAGE = (
    BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
)


def read(file: IO[bytes], size: int, layout: Layout) -> tuple[Header, Iterator[list[str]]]:
    """The header, and the rows below it, from the one visible sheet that has such a header."""
    # Imported here because it would slow the start of every worker and command.
    from openpyxl import load_workbook

    with _reporting_damage(), warnings.catch_warnings(action="ignore"):
        _check_unpacked_size(file, size)
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets: list[Any] = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        headers = {sheet: layout.find_header(_top(sheet)) for sheet in sheets}
        sheet = max(headers, key=lambda sheet: headers[sheet].matches)
        header = headers[sheet]
        rivals = [
            f"“{each.title}”" for each in sheets if headers[each].matches >= max(1, len(layout.required))
        ]
        if len(rivals) > 1:
            raise ValidationError(f"The sheets {' and '.join(rivals)} each hold a table. Keep only one.")
        _check_nothing_only_looks_filled(sheet, header)
    return header, _rows(sheet, header)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except DAMAGE:
        raise ValidationError("The file is not an xlsx workbook, or is damaged or has a password.") from None


def _check_unpacked_size(file: IO[bytes], size: int) -> None:
    # zipfile never reads more of a member than the size that it declares.
    unpacked = sum(member.file_size for member in ZipFile(file).infolist())
    if unpacked > min(MOST_UNPACKED_BYTES, MEGABYTE + size * MOST_EXPANSION):
        raise ValidationError(
            f"The workbook unpacks to {unpacked // MEGABYTE:,} MB. The limit is {MOST_EXPANSION} times its "
            f"size, and {MOST_UNPACKED_BYTES // MEGABYTE:,} MB. Save it as CSV."
        )


def _check_nothing_only_looks_filled(sheet: Any, header: Header) -> None:
    """Such cells read as empty, and an empty cell in a rule means any client or carrier.

    openpyxl's streaming reader reports neither kind, so this looks at the sheet's XML.
    """
    with compat.xml_of(sheet) as source:
        xml = b""
        while chunk := source.read(MEGABYTE):
            xml = xml[-100:] + chunk
            for cells, first, last in MERGED_ROWS.findall(xml):
                if header.row < int(first) < int(last):
                    raise ValidationError(
                        f"The cells {cells.decode()} are merged. Give each row its own value."
                    )
            for found in UNCALCULATED.finditer(xml):
                # A formula whose result is empty text is marked as text.
                if b't="str"' not in xml[xml.rfind(b"<c ", 0, found.start()) : found.start()]:
                    raise ValidationError(
                        "A formula has no result. Open the file in a spreadsheet and save it."
                    )


def _top(sheet: Any) -> Iterator[list[str]]:
    # Some programs record a sheet's size wrongly.
    sheet.reset_dimensions()
    for row in sheet.iter_rows(max_row=TOP_ROWS, max_col=MOST_COLUMNS, values_only=True):
        yield ["" if value is None else str(value) for value in row]


def _rows(sheet: Any, header: Header) -> Iterator[list[str]]:
    width = max(number for number, name in enumerate(header.cells, start=1) if name)
    with _reporting_damage():
        rows = sheet.iter_rows(min_row=header.row + 1, max_col=width + 1)
        for number, row in enumerate(rows):
            if number > MOST_XLSX_ROWS:
                raise ValidationError(f"The sheet is over the limit of {MOST_XLSX_ROWS:,} rows.")
            yield list(map(_text, row))


def _text(cell: Any) -> str:
    """A cell as the spreadsheet shows it."""
    value = cell.value
    match value:
        case None:
            return ""
        case str() if cell.data_type == "e":
            raise ValidationError(f"row {cell.row}: The cell {cell.coordinate} holds the error {value}.")
        case str():
            return value
        case bool():
            return str(value).lower()
        case date():
            return Reformatted(value.isoformat())
        case int() | float() if abs(value) >= 10**DIGITS_KEPT:
            raise ValidationError(
                f"row {cell.row}: The number in {cell.coordinate} is too long for a spreadsheet to keep its "
                "digits. Format the column as text, and enter it again."
            )
        case int() | float():
            number, shown_as = Decimal(f"{value:.{DIGITS_KEPT}g}"), PADDING.sub("", cell.number_format)
            if "%" in LITERAL.sub("", shown_as):
                return Reformatted(f"{number.scaleb(2):f}%")
            if set(shown_as) == {"0"} and value == int(value):
                return f"{number:f}".zfill(len(shown_as))
            return f"{number:f}" if shown_as.lower() in ("general", "@") else Reformatted(f"{number:f}")
    return Reformatted(value)
