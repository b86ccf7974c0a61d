"""Choosing and writing many rows in one statement, several times faster than the ORM does.

A row is a dict from column name to a plain value. Fields' own conversions are not applied.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
from django.db import connection
from django.db.models import BooleanField, F, Func, Model, Value

Rows = Sequence[Mapping[str, Any]]

ADD = "stored.{0} + excluded.{0}"
GREATEST = "GREATEST(stored.{0}, excluded.{0})"


def among(field: str, ids: Iterable[int]) -> Func:
    """A filter like `field__in=ids`. The ids go as one parameter, so the ORM does no work for each."""
    array = Value(f"{{{','.join(map(str, ids))}}}")
    template = "%(expressions)s::bigint[])"
    return Func(F(field), array, template=template, arg_joiner=" = ANY(", output_field=BooleanField())


def insert(model: type[Model], rows: Rows) -> None:
    if rows:
        _execute(model, rows, _insertion(rows))


def upsert(
    model: type[Model],
    rows: Rows,
    *,
    unique: Sequence[str],
    merge: str,
    only: Sequence[str] = (),
    apart: Mapping[str, str] = {},
) -> None:
    """Insert the rows. Where one is stored already, combine its other columns, or `only` some, by `merge`.

    `apart` has the SQL for those that combine otherwise.
    """
    if rows:
        others = only or [name for name in rows[0] if name not in unique]
        stored = ", ".join(f"stored.{name}" for name in others)
        merged = ", ".join(apart.get(name, merge).format(name) for name in others)
        _execute(
            model,
            rows,
            f"{_insertion(rows)} ON CONFLICT ({', '.join(unique)}) "
            f"DO UPDATE SET ({', '.join(others)}) = ROW({merged}) "
            f"WHERE ROW({stored}) IS DISTINCT FROM ROW({merged})",
        )


def update(model: type[Model], rows: Rows) -> None:
    """Overwrite the given columns of the rows with these ids."""
    if rows:
        changes = ", ".join(f'"{name}" = given."{name}"' for name in rows[0] if name != "id")
        _execute(
            model, rows, f"UPDATE {{table}} stored SET {changes} FROM {{given}} WHERE stored.id = given.id"
        )


def _insertion(rows: Rows) -> str:
    columns = ", ".join(f'"{name}"' for name in rows[0])
    return f"INSERT INTO {{table}} AS stored ({columns}) SELECT {columns} FROM {{given}}"


def _execute(model: type[Model], rows: Rows, statement: str) -> None:
    table = model._meta.db_table
    sql = statement.format(table=table, given=f"json_populate_recordset(NULL::{table}, %s) given")
    with connection.cursor() as cursor:
        cursor.execute(sql, [orjson.dumps(rows, default=str).decode()])
