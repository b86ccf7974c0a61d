"""Behind PgBouncer's transaction mode, where nothing of a session outlives its transaction."""

import os
import shutil
from contextlib import suppress

import psycopg
import pytest
from django.conf import settings
from django.contrib import admin
from django.db import connection
from django.utils import timezone

from l2b.models import Booking, Carrier, Rule
from l2b.site.processes import Process, Supervisor
from tests.l2b.test_admin import url
from tests.portal.people import Person, csv_lines
from tests.support.api import l2b, set_rule
from tests.support.receivers import hook, loopback  # noqa: F401
from tests.support.site import free_port
from webhooks.dispatcher import deliver_due

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
# It wipes the session after every transaction, so that what would fail under load fails every time.
CONFIGURATION = """
[databases]
postgres = host={sockets} port=5432 user=l2b
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_reset_query_always = 1
"""

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed.")


def disconnect():
    connection.close()
    connection.close_pool()


@pytest.fixture(autouse=True)
def pgbouncer(db, tmp_path):
    port, file = free_port(), tmp_path / "pgbouncer.ini"
    file.write_text(CONFIGURATION.format(sockets=settings.L2B_DATA.postgres_sockets, port=port))
    not_as_root = ["--user", "nobody"] if os.geteuid() == 0 else []
    process = Process("PgBouncer", [PGBOUNCER, *not_as_root, file], log=tmp_path / "pgbouncer.log")

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(f"postgres://l2b@127.0.0.1:{port}/postgres"):
            return True

    with Supervisor() as supervisor, pytest.MonkeyPatch.context() as patch:
        supervisor.start(process).wait_until(answers)
        disconnect()
        direct = {name: each for name, each in connection.settings_dict["OPTIONS"].items() if name != "host"}
        patch.setitem(connection.settings_dict, "OPTIONS", direct | {"host": "127.0.0.1", "port": port})
        patch.setitem(connection.settings_dict, "HOST", "127.0.0.1")
        patch.setitem(connection.settings_dict, "PORT", port)
        yield
        disconnect()


@pytest.fixture(params=[False, True], ids=["with cursors", "without cursors"])
def either_cursor_setting(request, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "DISABLE_SERVER_SIDE_CURSORS", request.param)


def test_calls_are_judged_announced_exported_and_imported(
    api,
    clock,
    hook,  # noqa: F811
    admin_client,
    tmp_path,
    either_cursor_setting,
):
    hook.channel("ACME")
    set_rule(limit=0.25)
    clock.advance(60)
    assert (api.verify().status_code, api.pay().status_code) == (200, 200)
    clock.evaluate()
    deliver_due()
    assert [notice["data"]["state"] for notice in hook.notices()] == ["WARNING"]
    hourly = csv_lines(Person("owner@acme.example").get("all_hourly_counts"))
    assert hourly[1:] == ["2027-03-10T12:00:00Z,VJ,VERIFY,1,0,0,0"]
    for kind, model, outcome in [
        ("carriers", Carrier, "2 unchanged"),
        ("rules", Rule, "2 unchanged"),
        ("bookings", Booking, "1 already recorded"),
    ]:
        for extension in ("csv", "xlsx"):
            file = tmp_path / f"{kind}.{extension}"
            file.write_bytes(admin_client.get(url(model, "export", extension)).getvalue())
            assert outcome in l2b("import", kind, file)


def test_a_long_export_is_fetched_a_part_at_a_time(api, admin_client, either_cursor_setting):
    Booking.objects.bulk_create(
        Booking(account=api.account, reference=str(n), booked_at=timezone.now()) for n in range(5000)
    )
    fetched = []

    def note_rows(execute, sql, parameters, many, context):
        execute(sql, parameters, many, context)
        fetched.append(context["cursor"].rowcount)

    with connection.execute_wrapper(note_rows):
        lines = csv_lines(admin_client.get(url(Booking, "export", "csv")))
    assert (len(set(lines)), max(fetched) < 5000) == (5001, True)


def test_the_admins_forms_open(api, admin_client):
    """Django reads each list of choices with `iterator()`, outside any transaction."""
    for model in admin.site._registry:
        assert admin_client.get(url(model, "add")).status_code in (200, 403), model
