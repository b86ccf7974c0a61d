import io

import pytest
from openpyxl import Workbook

from tests.support.api import l2b


def workbook(*rows, prepare=lambda sheet: None):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    prepare(book.active)
    book.save(file)
    return file.getvalue()


@pytest.fixture
def load(configured, clock, tmp_path):
    """Runs `l2b import` on text or on a file's bytes."""

    def load(kind, content, *options):
        content = content.encode() if isinstance(content, str) else content
        path = tmp_path / ("file.xlsx" if content.startswith(b"PK") else "file.csv")
        path.write_bytes(content)
        return l2b("import", kind, path, *options)

    return load
