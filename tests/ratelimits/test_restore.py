"""Restoring PostgreSQL from a backup, as the manual says, while Redis keeps what it had."""

import subprocess

import pytest
from django.conf import settings
from django.db import connection

from l2b.models import Booking
from l2b.site import programs
from ratelimits.core import config_cache
from ratelimits.models import Account, Client, Plan
from tests.support.api import Api, configure, l2b_headers, set_limits, set_rule, statuses
from tests.support.faults import postgres_stopped


class Backup:
    def __init__(self, folder):
        self.file = folder / "l2b.dump"

    def make(self):
        self._run("pg_dump", "--format", "custom", "--file", self.file)

    def restore(self):
        self._run("pg_restore", "--clean", "--single-transaction", "--no-owner", self.file)
        connection.close()
        connection.close_pool()
        config_cache.poll()

    def _run(self, program, *arguments):
        folder = programs.postgres_folder(connection.pg_version // 10_000)
        subprocess.run([folder / program, "--dbname", settings.L2B_DATA.database_url, *arguments], check=True)


@pytest.fixture
def backup(tmp_path):
    return Backup(tmp_path)


def new_client(code):
    plan = Account.objects.get(client__code="ACME", environment="live").plan
    configure(f'[[client]]\ncode = "{code}"\nlive_approved = true\nlive = {{ plan = "{plan.name}" }}')
    return Api.for_client(code)


def test_a_new_account_inherits_nothing_from_one_that_the_backup_lacks(api, clock, backup, private_servers):
    set_rule(limit=1)
    backup.make()
    forgotten = new_client("GONE")
    for _ in range(5):
        forgotten.verify()
    clock.evaluate(4)
    assert forgotten.verify()["x-l2b-state"] == "REJECTED"
    with postgres_stopped(private_servers):
        forgotten.pay()
    backup.restore()

    newcomer = new_client("NEW")
    assert newcomer.usage()["quota"]["used"] == 0
    assert l2b_headers(newcomer.verify())[:2] == ("NORMAL", "unknown")
    clock.evaluate()
    assert (newcomer.dimension()["requests"], Booking.objects.count()) == (1, 0)


def test_a_new_key_does_not_inherit_a_spent_quota(api, clock, backup):
    set_limits(daily_quota=1)
    backup.make()
    forgotten = Api.for_client("ACME")
    assert statuses([forgotten.offers(), forgotten.offers()]) == [200, 429]
    backup.restore()
    newcomer = Api.for_client("ACME")
    clock.evaluate()
    assert statuses([forgotten.offers(), newcomer.offers(), newcomer.offers()]) == [401, 200, 429]


def test_an_account_in_the_backup_keeps_its_quota_and_goes_on_counting(api, clock, backup):
    api.verify()
    clock.evaluate()
    backup.make()
    api.verify(), api.pay()
    clock.evaluate(2)
    backup.restore()
    api.verify()
    clock.evaluate()
    usage = api.usage()
    assert (usage["quota"]["used"], usage["searches"]["bookings"]) == (3, 0)
    assert api.dimension()["requests"] == 2


def test_accounts_made_in_bulk_get_ids_that_lua_and_spreadsheets_keep_whole(configured, backup):
    def make_many():
        clients = Client.objects.bulk_create(Client(code=f"C{number}") for number in range(2000))
        plan = Plan.objects.sandbox()
        accounts = [Account(client=client, environment="sandbox", plan=plan) for client in clients]
        return {account.pk for account in Account.objects.bulk_create(accounts)}

    backup.make()
    forgotten = make_many()
    backup.restore()
    ids = make_many()
    assert (ids.isdisjoint(forgotten), max(ids) < 10**14) == (True, True)
