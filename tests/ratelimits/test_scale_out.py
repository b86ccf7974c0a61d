import pytest
from redis.crc import key_slot

from ratelimits.core.redis import request_redis
from ratelimits.core.redis_keys import AccountKeys
from tests.l2b.monitoring.scraping import TOKEN, Scrape
from tests.support.api import Api, set_limits, set_rule, statuses
from tests.support.certificates import Certificate
from tests.support.redis_nodes import SLOTS, counting_on_cluster, start_cluster, start_sentinel
from tests.support.site import eventually


@pytest.fixture(params=["plain", "TLS"])
def certificate(request, tmp_path):
    return Certificate(tmp_path) if request.param == "TLS" else None


@pytest.fixture
def cluster(supervisor, tmp_path, settings, certificate):
    masters, replicas = start_cluster(supervisor, tmp_path, certificate)
    with counting_on_cluster(masters, settings):
        yield masters, replicas


def test_limits_and_control_hold_on_a_cluster_through_resharding_and_failover(cluster, api, clock):
    masters, replicas = cluster
    set_limits(rate_per_second=2, burst=5)
    set_rule(limit=1)
    assert statuses(api.verify() for _ in range(6)) == [200] * 5 + [429]
    clock.evaluate(4)
    assert api.verify()["x-l2b-state"] == "REJECTED"

    slot = key_slot(AccountKeys(api.account.pk).meters.encode())
    owner = next(number for number in range(3) if slot < SLOTS * (number + 1) // 3)
    source, target, heir = masters[owner], masters[owner - 1], replicas[owner - 1]
    target.cluster("SETSLOT", slot, "IMPORTING", source.cluster("MYID"))
    source.cluster("SETSLOT", slot, "MIGRATING", target.cluster("MYID"))
    password = target.client.connection_pool.connection_kwargs["password"]
    source.client.migrate(
        "127.0.0.1", target.port, source.cluster("GETKEYSINSLOT", slot, 100), 0, 5000, auth=password
    )
    assert '"daily";r=499993' in api.offers()["RateLimit"]
    for master in (target, source, masters[owner - 2]):
        master.cluster("SETSLOT", slot, "NODE", target.cluster("MYID"))
    assert '"daily";r=499992' in api.offers()["RateLimit"]

    heir.wait_until_it_has_all_of(target)
    eventually(
        lambda: any(row[0] <= slot <= row[1] and row[2][1] == target.port for row in heir.cluster("SLOTS"))
    )
    target.process.kill()
    assert api.verify()["x-l2b-state"] == "NORMAL"
    eventually(lambda: request_redis.probe() or not request_redis.is_down)
    response = api.verify()
    assert (response["x-l2b-state"], '"daily";r=499991' in response["RateLimit"]) == ("REJECTED", True)


def test_one_full_shard_is_an_outage_until_it_has_room(supervisor, tmp_path, settings, api):
    masters, _ = start_cluster(supervisor, tmp_path)
    settings.L2B_METRICS_TOKEN = TOKEN

    def redis_up():
        request_redis.probe()
        return Scrape(api.http.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}))("l2b_redis_up")

    with counting_on_cluster(masters, settings):
        for master in masters:
            master.client.config_set("maxmemory", 1)
            assert (redis_up(), redis_up()) == (0, 0)
            master.client.config_set("maxmemory", 0)
            assert redis_up() == 1


def test_the_whole_site_follows_a_sentinel_failover(configured, supervisor, site, tmp_path, certificate):
    master, replica, environment = start_sentinel(supervisor, tmp_path, certificate)
    set_limits(daily_quota=3)
    acme = site.partner(Api.for_client("ACME").secret)
    site.start(L2B_EVALUATION_SECONDS="1", **environment)
    assert statuses(acme.offers() for _ in range(4)) == [200, 200, 200, 429]

    replica.wait_until_it_has_all_of(master)
    master.process.kill()
    assert acme.offers().status_code == 200
    eventually(lambda: acme.offers().json().get("code") == "api_quota_exceeded")
    acme.order()
    eventually(lambda: acme.state(action="ORDER") == "NORMAL", seconds=60)
    site.stop()
