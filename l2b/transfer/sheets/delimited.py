"""Reading CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

from django.core.exceptions import ValidationError

from l2b.transfer.sheets.header import TOP_ROWS, Header, Layout

DELIMITERS = ",;\t|"
LONGEST_LINE = 65_536


def read(file: IO[bytes], layout: Layout) -> tuple[Header, Iterator[list[str]]]:
    """The header, and the rows below it."""
    lines = _lines(file)
    top = list(islice(lines, TOP_ROWS))
    headers = {delimiter: layout.find_header(_sample(top, delimiter)) for delimiter in DELIMITERS}
    delimiter = max(headers, key=lambda delimiter: headers[delimiter].matches)
    header = headers[delimiter]
    return header, _rows(chain(top[header.row :], lines), delimiter, header.row + 1)


def _lines(file: IO[bytes]) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    try:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), start=1):
            if len(line) == LONGEST_LINE:
                raise ValidationError(f"Line {number} is over the limit of {LONGEST_LINE:,} characters.")
            if "\0" in line:
                raise ValidationError(f"Line {number} holds a NUL character. Save the file as CSV UTF-8.")
            yield line
    except UnicodeDecodeError:
        raise ValidationError("The file is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx.") from None
    finally:
        # The file is the caller's to close, and it may have done so.
        with suppress(ValueError):
            text.detach()


def _sample(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    # A line at a time, so that a stray quote in a title cannot swallow the header.
    return (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)


def _rows(lines: Iterable[str], delimiter: str, number: int) -> Iterator[list[str]]:
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield cells
            number += 1
    except csv.Error as error:
        raise ValidationError(
            f"row {number}: A quotation mark is not closed, or is out of place ({error})."
        ) from None
