"""Attaching the function `l2b_audit` to the tracked tables, after every `migrate`.

Each trigger lists the columns that it may record, so one that a migration has only just added is never
logged before it is known not to be a secret.
"""

import json
from typing import Any

from django.apps import AppConfig
from django.contrib.auth import get_user_model
from django.db import connections
from django.db.models import Field, Model

from l2b.audit import tracked
from ratelimits.models import Account, Client

TRIGGER = """
    CREATE OR REPLACE TRIGGER l2b_audit_{event} AFTER {event} ON {table} REFERENCING {rows}
    FOR EACH STATEMENT EXECUTE FUNCTION l2b_audit($${plan}$$)
"""
TRANSITION_TABLES = {
    "INSERT": "NEW TABLE AS new_rows",
    "UPDATE": "OLD TABLE AS old_rows NEW TABLE AS new_rows",
    "DELETE": "OLD TABLE AS old_rows",
}


def install(sender: AppConfig, using: str, **kwargs: Any) -> None:
    connection = connections[using]
    if sender.label != "l2b" or connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regproc('l2b_audit') IS NOT NULL")
        tables = connection.introspection.table_names(cursor) if cursor.fetchone()[0] else []
        for model in tracked.installed():
            if (table := model._meta.db_table) in tables:
                for event, rows in TRANSITION_TABLES.items():
                    cursor.execute(TRIGGER.format(event=event, table=table, rows=rows, plan=_plan(model)))


def _plan(model: type[Model]) -> str:
    fields = {
        field.name: {
            "name": field.name,
            "col": field.column,
            "secret": tracked.is_secret(field),
            "lookup": _lookup(field),
        }
        for field in tracked.fields(model)
    }
    subject = [fields[name] for name in tracked.installed()[model].subject]
    return json.dumps({"model": model._meta.label_lower, "subject": subject, "fields": list(fields.values())})


def _lookup(field: "Field[Any, Any]") -> str | None:
    """SQL for the name of the row that a reference, $1, points to. An entry outlives that row."""
    target = field.related_model
    if not isinstance(target, type):
        return None
    if target is Account:
        return (
            f"SELECT code || ' ' || environment FROM {Account._meta.db_table} account "
            f"JOIN {Client._meta.db_table} client ON client.id = client_id WHERE account.id = $1::bigint"
        )
    name = (
        get_user_model().USERNAME_FIELD
        if target is get_user_model()
        else tracked.installed()[target].subject[0]
    )
    column = next(each.column for each in target._meta.fields if each.name == name)
    key, key_type = target._meta.pk.column, field.db_type(connections["default"])
    row = f'"{target._meta.db_table}" target WHERE "{key}" = $1::{key_type}'
    # Through JSON, so that renaming the column cannot stop anyone from saving.
    return f"SELECT to_jsonb(target) ->> '{column}' FROM {row}"
