"""Every test runs on private PostgreSQL and Redis servers, with real commits, and starts with both empty."""

import shutil
import time
from datetime import UTC, datetime

import pytest
import redis as redis_library
import time_machine
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from l2b.bookings import events
from l2b.counting import buffer, new_carriers, repeats, unrecognised
from l2b.gate import claims, keeping, observing
from l2b.reuse import tallies
from l2b.reuse.flights import FLIGHTS
from l2b.reuse.markets import markets
from l2b.site import servers
from l2b.site.processes import Supervisor
from l2b.transfer import config
from ratelimits.core import background, config_cache
from ratelimits.core.redis import request_redis
from ratelimits.limits.meters import Meter
from tests.support.api import Api, example
from tests.support.clock import Clock
from tests.support.site import Site
from tests.support.upstream import Upstream

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

MADE_BY_MIGRATIONS = {
    "django_migrations",
    "django_content_type",
    "auth_permission",
    "l2b_ratelimits_revision",
}


@pytest.fixture(scope="session")
def private_servers():
    """The PostgreSQL and Redis processes."""
    data = settings.L2B_DATA
    with servers.socket_folder(data), Supervisor() as supervisor:
        yield (
            servers.start_postgres(supervisor, data, "-c", "fsync=off"),
            servers.start_redis(supervisor, data, "--appendonly", "no"),
        )
        connection.close()
        connection.close_pool()
    shutil.rmtree(data.path)


@pytest.fixture(scope="session")
def django_db_setup(private_servers, django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
        yield


@pytest.fixture(autouse=True)
def db(django_db_setup, redis, monkeypatch):
    """Replaces pytest-django's, whose transaction would hide commits from triggers and other processes."""
    # Tests do the background jobs themselves, at known moments.
    monkeypatch.setattr(background, "start", lambda: None)
    # A busy test machine is not an outage.
    monkeypatch.setattr(request_redis, "timeout", 5)
    config_cache.poll()
    yield
    buffer.calls.clear()
    buffer.totals.reset()
    repeats.fingerprints.flush()
    unrecognised.unknown_carriers.flush()
    unrecognised.unlisted_paths.flush()
    new_carriers.reported.clear()
    markets.forget()
    observing.searches.clear()
    tallies.answers.clear()
    keeping.recent.clear()
    FLIGHTS.led.clear()
    events.backlog.forget()
    claims.waiting.clear()
    request_redis.is_down = False
    redis.flushall()
    tables = set(connection.introspection.table_names()) - MADE_BY_MIGRATIONS
    with connection.cursor() as cursor:
        cursor.execute(";".join(f"DELETE FROM {table}" for table in tables))


@pytest.fixture(scope="session")
def redis(private_servers):
    with redis_library.Redis.from_url(settings.REDIS_URL) as client:
        yield client


@pytest.fixture
def clock(monkeypatch):
    """Stopped at noon UTC, for this process and for the script in Redis."""
    monkeypatch.setattr(Meter, "clock", staticmethod(lambda: time.time()))
    with time_machine.travel(datetime(2027, 3, 10, 12, tzinfo=UTC), tick=False) as traveller:
        yield Clock(traveller)


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def configured(upstream):
    """The example configuration, in front of `upstream`."""
    config.apply(example(upstream.url))


@pytest.fixture
def api(configured, clock):
    """ACME, calling with a live key."""
    return Api.for_client("ACME")


@pytest.fixture
def site():
    """Starts `l2b up` on the tests' own servers: `site.start("--workers", "2", L2B_SETTING="value")`."""
    with Site(DATABASE_URL=settings.L2B_DATA.database_url, REDIS_URL=settings.REDIS_URL) as running:
        yield running
