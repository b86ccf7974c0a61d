"""What a release stored must open, whole, in this one.

Each JSON file here is a database as one release wrote it. To add the present schema's, run
`SNAPSHOT=0.2.0 make test ARGS=tests/upgrade`. Never edit an old one.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from psycopg.types.json import Json

from tests.upgrade.stories import LOST_ORDER, live_a_little

HERE = Path(__file__).parent
# Migrations fill these.
NOT_THE_USERS = ("django_", "auth_permission", "auth_group", "l2b_ratelimits_revision")

# The stored routes are the atlas preset's, so they get its fixes.
IMPROVED = {
    "/search.do": {"carrier": "body.airlines", "response_carrier": "routings[*].fromSegments[0].carrier"},
    "/getOffers.do": {"response_carrier": "data[0].offer.outboundJourney.segments[0].carrier"},
    "/pay.do": {"already_booked": "status == `402` || status == `404`"},
}

MIGRATE_TO = """
import django, json, sys
django.setup()
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
MigrationExecutor(connection).migrate([tuple(node) for node in json.loads(sys.argv[1])])
"""
READ_EVERY_ROW = """
import django
django.setup()
from django.apps import apps
for model in apps.get_models():
    if model._meta.managed:
        list(map(str, model._base_manager.all()))
"""


def rows_of(cursor, table):
    cursor.execute("SET TIME ZONE 'UTC'")
    cursor.execute(f"SELECT coalesce(json_agg(stored), '[]') FROM {table} stored")
    return cursor.fetchone()[0]


@contextmanager
def another_database():
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE released")
    try:
        yield settings.L2B_DATA.database_url.replace("///postgres", "///released")
    finally:
        with connection.cursor() as cursor:
            cursor.execute("DROP DATABASE released WITH (FORCE)")


@pytest.mark.parametrize("release", sorted(HERE.glob("*.json")), ids=lambda path: path.stem)
def test_a_released_database_opens_whole(release, site):
    stored = json.loads(release.read_text())
    with another_database() as url, psycopg.connect(url, autocommit=True) as database:
        site.environment |= {"DATABASE_URL": url, "SECRET_KEY": stored["encrypted_under"]}

        def python(*arguments):
            environment = site.environment | {"DJANGO_SETTINGS_MODULE": "l2b.site.settings"}
            subprocess.run([sys.executable, *arguments], env=environment, check=True)

        python("-c", MIGRATE_TO, json.dumps(stored["migrations"]))
        cursor = database.execute("SET session_replication_role = replica")
        for table, rows in stored["tables"].items():
            cursor.execute(f"DELETE FROM {table}")
            cursor.execute(
                f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)", [Json(rows)]
            )
        for sequence, value in stored["sequences"].items():
            cursor.execute("SELECT setval(%s, %s)", [sequence, value])

        python("-m", "django", "migrate", "--verbosity", "0")
        python("-c", READ_EVERY_ROW)
        for table, rows in stored["tables"].items():
            migrated = rows_of(cursor, table)
            if table == "l2b_gateway_route":
                rows = [row | IMPROVED.get(row["path"], {}) for row in rows]
            assert [row for row in rows if not any(row.items() <= now.items() for now in migrated)] == [], (
                table
            )

        acme = site.start().partner(stored["key"])
        assert acme.usage()["client"] == "ACME"
        replay = acme.post("/order.do", {"sessionId": "VJ-1"}, {"Idempotency-Key": LOST_ORDER})
        assert replay.json()["code"] == "idempotency_outcome_unknown"
        site.stop()


def test_a_snapshot_would_hold_every_kind_of_row(api, clock, upstream, settings, admin_user):
    live_a_little(api, clock, upstream, settings, admin_user)
    with connection.cursor() as cursor:
        names = [
            name for name in connection.introspection.table_names() if not name.startswith(NOT_THE_USERS)
        ]
        tables = {name: rows for name in names if (rows := rows_of(cursor, name))}
        cursor.execute("SELECT sequencename, last_value FROM pg_sequences WHERE last_value IS NOT NULL")
        sequences = {name: value for name, value in cursor if not name.startswith(NOT_THE_USERS)}
    assert [name for name in names if name.startswith("l2b_") and name not in tables] == []

    if version := os.environ.get("SNAPSHOT"):
        ours = [
            node for node in MigrationLoader(None).graph.leaf_nodes() if node[0].startswith(("l2b", "auth"))
        ]
        head = {"migrations": ours, "encrypted_under": settings.SECRET_KEY, "key": api.secret}
        snapshot = head | {"sequences": sequences, "tables": tables}
        (HERE / f"{version}.json").write_text(json.dumps(snapshot, indent=1) + "\n")
