"""Reading more rows than fit in memory."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet

ROWS_AT_ONCE = 2000


def stream(values: QuerySet[Any, Any]) -> Iterator[tuple[Any, ...]]:
    """The rows of a `values_list()`, as PostgreSQL gives them. Read them all inside one transaction.

    `iterator()` would fetch them at once under DISABLE_SERVER_SIDE_CURSORS, which PgBouncer calls for.
    """
    try:
        sql, parameters = values.query.sql_with_params()
    except EmptyResultSet:
        return
    with connection.cursor() as cursor:
        cursor.execute(f"DECLARE l2b_stream NO SCROLL CURSOR FOR {sql}", parameters)
        while True:
            cursor.execute(f"FETCH {ROWS_AT_ONCE} FROM l2b_stream")
            if not (rows := cursor.fetchall()):
                break
            yield from rows
        cursor.execute("CLOSE l2b_stream")
