"""Making the tests' own servers fail."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import psycopg
from django.conf import settings
from django.db import connection

from l2b.site import servers
from ratelimits.core import config_cache
from ratelimits.core.redis import request_redis
from tests.support.site import eventually


@contextmanager
def postgres_stopped(private_servers):
    postgres, _ = private_servers
    pool = connection.pool
    usual_timeout, pool.timeout = pool.timeout, 0.2
    postgres.stop()
    try:
        config_cache.poll()
        yield
    finally:
        postgres.start()
        postgres.wait_until(lambda: servers.postgres_answers(settings.L2B_DATA))
        pool.timeout = usual_timeout
        connection.close()
        connection.close_pool()
        config_cache.poll()


@contextmanager
def postgres_paused(private_servers):
    postgres, _ = private_servers
    pid = postgres.child.pid
    # Each of its processes leads a group of its own.
    postgres.child.send_signal(signal.SIGSTOP)
    backends = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    try:
        for backend in backends:
            os.kill(backend, signal.SIGSTOP)
        yield
    finally:
        for process in (*backends, pid):
            os.kill(process, signal.SIGCONT)


@contextmanager
def redis_paused(private_servers):
    _, redis = private_servers
    usual_timeout, request_redis.timeout = request_redis.timeout, 0.2
    request_redis.disconnect()
    request_redis.ping()
    redis.child.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        redis.child.send_signal(signal.SIGCONT)
        request_redis.timeout = usual_timeout
        request_redis.disconnect()
        request_redis.probe()


def as_superuser(**options):
    return psycopg.connect(
        settings.L2B_DATA.database_url, options="-c default_transaction_read_only=off", **options
    )


@contextmanager
def postgres_set_to(name, value):
    """The setting reaches sessions that are open too."""

    def alter_system(statement, has_arrived):
        with as_superuser(autocommit=True) as database:
            database.execute(statement)
            database.execute("SELECT pg_reload_conf()")

        def shown():
            with psycopg.connect(settings.L2B_DATA.database_url) as database:
                return database.execute(f"SHOW {name}").fetchone()[0]

        eventually(lambda: has_arrived(shown()))

    alter_system(f"ALTER SYSTEM SET {name} = '{value}'", lambda shown: shown == value)
    try:
        yield
    finally:
        alter_system(f"ALTER SYSTEM RESET {name}", lambda shown: shown != value)


def postgres_read_only():
    return postgres_set_to("default_transaction_read_only", "on")


def commits_hanging():
    """Each waits for a replica that is not there."""
    return postgres_set_to("synchronous_standby_names", "absent")


@contextmanager
def tables_locked(*models):
    with as_superuser() as database:
        database.execute(f"LOCK TABLE {', '.join(model._meta.db_table for model in models)}")
        yield


@contextmanager
def rows_refused(model, condition, only_if="true"):
    """PostgreSQL raises the condition, such as disk_full, for new and changed rows."""
    with as_superuser(autocommit=True) as database:
        database.execute(
            f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE {condition}; END';
            CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON {model._meta.db_table}
            FOR EACH ROW WHEN ({only_if}) EXECUTE FUNCTION refuse()"""
        )
        try:
            yield
        finally:
            database.execute("DROP FUNCTION refuse CASCADE")
