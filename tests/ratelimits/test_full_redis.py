"""A Redis that answers, but takes no writes, is down."""

from contextlib import contextmanager, suppress

import pytest
from django.conf import settings
from django.core.management.base import CommandError

from l2b.counting import buffer
from l2b.models import Booking
from ratelimits.core.redis import request_redis
from ratelimits.core.redis_keys import AccountKeys
from tests.l2b.monitoring.scraping import TOKEN, Scrape
from tests.support.api import Api, l2b, set_limits, statuses
from tests.support.faults import postgres_stopped
from tests.support.redis_nodes import RedisNode
from tests.support.site import eventually, free_port


@contextmanager
def configured_with(redis, name, value):
    usual = redis.config_get(name)[name]
    redis.config_set(name, value)
    try:
        yield
    finally:
        redis.config_set(name, usual)


def full(redis):
    return configured_with(redis, "maxmemory", 1)


def short_of_replicas(redis):
    return configured_with(redis, "min-replicas-to-write", 1)


@contextmanager
def demoted(redis):
    redis.replicaof("127.0.0.1", free_port())
    try:
        yield
    finally:
        redis.replicaof("NO", "ONE")


@contextmanager
def unable_to_save(redis):
    in_the_way = settings.L2B_DATA.redis / "dump.rdb"
    in_the_way.mkdir()
    try:
        with configured_with(redis, "save", "3600 1"):
            redis.bgsave()
            eventually(lambda: redis.info("persistence")["rdb_last_bgsave_status"] == "err")
            yield
    finally:
        in_the_way.rmdir()


@contextmanager
def denying_scripts(redis):
    redis.execute_command("ACL SETUSER default -@scripting")
    try:
        yield
    finally:
        redis.execute_command("ACL SETUSER default +@all")


FAULTS = [full, demoted, short_of_replicas, unable_to_save, denying_scripts]


@pytest.fixture
def scrape(settings, client):
    settings.L2B_METRICS_TOKEN = TOKEN
    return lambda: Scrape(client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}))


def is_metered(response):
    return '"daily"' in response.headers["RateLimit"]


@pytest.mark.parametrize("fault", FAULTS)
def test_it_is_one_outage_from_the_first_call_until_it_takes_writes(
    api, redis, scrape, client, caplog, fault
):
    set_limits(daily_quota=2)
    before = scrape()
    assert is_metered(api.offers())
    with fault(redis):
        for _ in range(3):
            assert statuses([api.offers()]) == [200]
            request_redis.probe()
            ready = client.get("/readyz")
            assert (ready.status_code, b"Redis is unavailable" in ready.content) == (200, True)
            assert scrape()("l2b_redis_up") == 0
    request_redis.probe()
    after = scrape()
    assert (after("l2b_redis_up"), client.get("/readyz").content) == (1, b"ok\n")
    assert after("l2b_requests_without_redis_total") - before("l2b_requests_without_redis_total") == 3
    assert statuses([api.offers(), api.offers()]) == [200, 429]
    assert [record.levelname for record in caplog.records if record.name == "l2b.redis"] == [
        "ERROR",
        "WARNING",
    ]


@pytest.mark.parametrize("fault", FAULTS)
def test_it_shows_on_an_idle_node(redis, scrape, fault):
    with fault(redis):
        assert scrape()("l2b_redis_up") == 0


def test_the_dashboard_names_the_cause(redis, admin_client):
    with full(redis):
        assert "maxmemory" in admin_client.get("/admin/").text
    request_redis.probe()
    assert "Redis is down" not in admin_client.get("/admin/").text


def test_a_little_room_does_not_end_the_outage(api, redis):
    def is_metered_with(room):
        with configured_with(redis, "maxmemory", redis.info("memory")["used_memory"] + room):
            request_redis.probe()
            return is_metered(api.offers())

    rooms = -500_000, 500_000, 8_000_000, 500_000
    assert [is_metered_with(room) for room in rooms] == [False, False, True, True]


def test_one_accounts_spoilt_key_is_no_outage(api, redis, scrape):
    sandbox = Api.for_client("ACME", "sandbox")
    redis.set(AccountKeys(api.account.pk).meters, "not a hash")
    assert (is_metered(api.offers()), is_metered(sandbox.offers())) == (False, True)
    assert scrape()("l2b_redis_up") == 1


def test_calls_made_while_it_was_full_count_towards_the_ratio(api, redis, clock):
    with full(redis):
        api.verify(), api.verify()
        buffer.calls.flush()
    clock.evaluate()
    assert (api.dimension()["requests"], is_metered(api.verify())) == (2, True)


def test_bookings_that_wait_in_a_full_redis_are_written(api, redis, private_servers):
    with postgres_stopped(private_servers):
        api.pay()
    with full(redis):
        api.offers()
        with suppress(CommandError):
            l2b("evaluate")
    assert Booking.objects.count() == 1


def test_a_site_that_starts_on_a_full_redis_recovers_by_itself(configured, supervisor, tmp_path, site):
    node = RedisNode(supervisor, tmp_path, "password", "maxmemory 1")
    acme = site.partner(Api.for_client("ACME").secret)
    site.start(REDIS_URL=node.url, L2B_EVALUATION_SECONDS="1")
    assert not is_metered(acme.verify())
    eventually(lambda: "celery.worker.consumer" in site.output or "exited" in site.output)
    node.client.config_set("maxmemory", 0)
    eventually(lambda: acme.state() == "NORMAL")
    assert (is_metered(acme.verify()), "exited" in site.output) == (True, False)
    site.stop()
