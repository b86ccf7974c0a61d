"""Faults with reuse on. They wait for leases and move megabytes, so only `make chaos` runs them."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from l2b.reuse.flights import LEASE_MILLISECONDS
from l2b.site import servers
from l2b.site.data import DataFolder
from l2b.site.processes import Supervisor
from l2b.transfer import config
from tests.chaos.deployment import SEEDS, Deployment
from tests.chaos.searching import Fares, Searcher, how_served
from tests.support.api import Api, add_routes
from tests.support.site import eventually

CLIENTS = ("FIRST", "SECOND", "THIRD")
WAITERS = 8
LEASE_SECONDS = LEASE_MILLISECONDS / 1000
LONGEST_WAIT_SECONDS = LEASE_SECONDS + 2
MEGABYTE = 1024 * 1024
# Each account's share of the flood is more than Redis holds, and less than the account's own cap.
MAXMEMORY, FLOOD_RESULTS, FLOOD_BYTES = 32 * MEGABYTE, 300, MEGABYTE // 2


class Faults:
    """Each checks what it alone must not harm."""

    NAMES = ("kill_the_leader", "flood_redis", "fill_redis", "empty_redis")

    def __init__(self, deployment, fares, searchers, chance):
        self.deployment, self.fares, self.searchers, self.chance = deployment, fares, searchers, chance
        self.waited = {}

    def kill_the_leader(self):
        victim = self.chance.randrange(2)
        web = self.deployment.webs[victim]
        with self._waiting_for_a_leader("killed", victim):
            self.killed = self.deployment.ports[victim], time.time()
            web.kill()
        web.start()
        self.deployment.wait_until_healthy(self.searchers[0].nodes[0].secret)
        self.revived_at = time.time()

    def empty_redis(self):
        with self._waiting_for_a_leader("emptied", self.chance.randrange(2)):
            self.deployment.empty_redis(0)

    def flood_redis(self):
        redis, refused = self.deployment.client, self._refusals()

        def search(number):
            searcher = self.searchers[number % len(self.searchers)]
            response = searcher.search(searcher.nodes[number % 2], {"bytes": FLOOD_BYTES, "day": number})
            return redis.info("memory")["used_memory"], "daily" in response.headers["RateLimit"]

        with self.deployment.redis_limited_to(MAXMEMORY), ThreadPoolExecutor(4) as pool:
            used, counted = zip(*pool.map(search, range(FLOOD_RESULTS)), strict=True)
            assert self._refusals() == refused
        self.peak = max(used)
        assert MAXMEMORY / 2 < self.peak < MAXMEMORY
        assert all(counted)

    def fill_redis(self):
        searcher, refused = self.chance.choice(self.searchers), self._refusals()
        with self.deployment.redis_limited_to(1):
            time.sleep(self.chance.uniform(0.5, 2.5))
            repeats = [searcher.search(node, {"toCity": "FULL"}) for node in searcher.nodes * 2]
        assert set(map(how_served, repeats)) == {"live"}
        assert self._refusals() > refused

    @contextmanager
    def _waiting_for_a_leader(self, hold, leading):
        """The waiters are on the other node. Once the block ends, they must soon be answered."""
        searcher, trip = self.chance.choice(self.searchers), {"hold": hold}
        leader, other = searcher.nodes[leading], searcher.nodes[1 - leading]
        pool = ThreadPoolExecutor(WAITERS + 1)
        pool.submit(leader.post, "/search.do", trip)
        eventually(lambda: self.fares.held[hold])
        waiters = [pool.submit(searcher.search, other, trip) for _ in range(WAITERS)]
        pool.shutdown(wait=False)
        # A leader that is only slow keeps its lease.
        time.sleep(LEASE_SECONDS + self.chance.uniform(0.5, 1.5))
        assert self.fares.held[hold] == 1
        began = time.monotonic()
        yield
        assert all(waiter.result(timeout=20) for waiter in waiters)
        self.waited[hold] = time.monotonic() - began
        assert self.waited[hold] < LONGEST_WAIT_SECONDS

    def _refusals(self):
        return self.deployment.client.info("errorstats").get("errorstat_OOM", {"count": 0})["count"]


def is_reusing(searcher, trip):
    first, second = (searcher.search(node, trip) for node in searcher.nodes)
    return first and second and first.json()["serial"] == second.json()["serial"]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_search_gets_its_own_accounts_answer(seed, configured, upstream, private_servers, tmp_path):
    chance, data = random.Random(seed), DataFolder(tmp_path)
    fares = upstream.reply = Fares(upstream)
    live = {"plan": "standard", "rate_per_second": 1000, "burst": 1000, "free_searches_per_day": 500_000}
    config.apply({"client": [{"code": code, "live_approved": True, "live": live} for code in CLIENTS]})
    add_routes({"path": "/search.do", "reuse": "on"})
    keys = {code: Api.for_client(code).secret for code in CLIENTS}
    with ExitStack() as stack:
        stack.enter_context(servers.socket_folder(data))
        deployment = Deployment(stack.enter_context(Supervisor()), data, private_servers[0], chance)
        deployment.wait_until_healthy(keys["FIRST"])
        searchers = [Searcher(deployment.ports, key, seed, code) for code, key in keys.items()]
        for searcher in searchers:
            searcher.start(2)
            stack.callback(searcher.stop)
        faults = Faults(deployment, fares, searchers, chance)
        for name in chance.sample(Faults.NAMES, len(Faults.NAMES)):
            getattr(faults, name)()
            deployment.wait_until_healthy(keys["FIRST"])
            eventually(lambda name=name: all(is_reusing(each, {"after": name}) for each in searchers))

    assert [each for searcher in searchers for each in searcher.wrong] == []
    victim, killed_at = faults.killed
    unanswered = [each for searcher in searchers for each in searcher.unanswered]
    assert all(port == victim and killed_at <= at <= faults.revived_at for port, at in unanswered)
    served = Counter(each for searcher in searchers for each in searcher.served)
    assert served["reused"] > 100

    print(
        f"\nseed {seed}: {dict(served)}, none another account's; {len(unanswered)} went to the killed node; "
        f"waiters were answered {faults.waited['killed']:.1f} s after the kill and "
        f"{faults.waited['emptied']:.1f} s after the flush; the flood took Redis to "
        f"{faults.peak / MEGABYTE:.0f} of {MAXMEMORY // MEGABYTE} MiB"
    )
