import pytest
from redis.crc import key_slot

from l2b.site.processes import Supervisor
from ratelimits.redis_keys import AccountKeys
from ratelimits.store import patient, urgent
from tests.support.api import Api, set_limits, set_rule, statuses
from tests.support.redis_nodes import SLOTS, start_cluster, start_sentinel
from tests.support.site import eventually


@pytest.fixture
def supervisor():
    with Supervisor() as supervisor:
        yield supervisor


@pytest.fixture
def cluster(supervisor, tmp_path, settings):
    masters, replicas = start_cluster(supervisor, tmp_path)
    settings.L2B_REDIS_CLUSTER = [master.url for master in masters]
    for store in (urgent, patient):
        store.disconnect()
    yield masters, replicas
    del settings.L2B_REDIS_CLUSTER
    for store in (urgent, patient):
        store.disconnect()


def test_limits_and_control_hold_on_a_cluster_through_resharding_and_failover(api, clock, cluster):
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
    eventually(lambda: urgent.probe() or not urgent.is_down)
    response = api.verify()
    assert (response["x-l2b-state"], '"daily";r=499991' in response["RateLimit"]) == ("REJECTED", True)


def test_the_whole_site_follows_a_sentinel_failover(configured, supervisor, site, tmp_path):
    master, replica, environment = start_sentinel(supervisor, tmp_path)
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
