"""Identical calls in flight."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from l2b.reuse import flights
from l2b.reuse.flights import FLIGHTS
from tests.l2b.contracts.conftest import partner
from tests.l2b.reuse.conftest import set_pool, shop
from tests.support import gateway
from tests.support.api import Api
from tests.support.site import eventually
from tests.support.spying import count_calls


@pytest.fixture
def crowd(airline, monkeypatch):
    """Starts a leader, which the airline keeps waiting, and then followers. It gives their futures."""
    has_arrived, airline.may_answer = threading.Event(), threading.Event()
    landings = count_calls(monkeypatch, FLIGHTS, "landing")

    def hold_the_first():
        if not has_arrived.is_set():
            has_arrived.set()
            airline.may_answer.wait(20)

    def crowd(lead, followers, url):
        calls = [pool.submit(lead)]
        assert has_arrived.wait(20)
        calls += [pool.submit(shop, Api(each.secret), url) for each in followers]
        eventually(lambda: len(landings) == len(followers))
        return calls

    airline.before_answering = hold_the_first
    with ThreadPoolExecutor(8) as pool:
        yield crowd
        airline.may_answer.set()


def serials(calls):
    return [each.result(20).json()["serial"] for each in calls]


def test_they_become_one_live_call(api, airline, crowd, url):
    calls = crowd(lambda: shop(api, url), [api] * 5, url)
    airline.may_answer.set()
    assert serials(calls) == [1] * 6
    assert {each.result()["Cache-Status"] for each in calls[1:]} == {"l2b; fwd=miss; collapsed"}


@pytest.mark.parametrize("change", [{"status": 503}, {"headers": [("Set-Cookie", "a=1")]}])
def test_if_its_reply_cannot_be_shared_all_go_live_at_once(api, airline, crowd, url, change):
    vars(airline).update(change)
    calls, together = crowd(lambda: shop(api, url), [api] * 3, url), threading.Barrier(3)
    airline.before_answering = lambda: together.wait(20)
    airline.may_answer.set()
    assert sorted(serials(calls)) == [1, 2, 3, 4]


def test_a_private_reply_goes_only_to_its_own_account(api, airline, crowd):
    set_pool("public", api, other := partner("OTHER"))
    airline.headers = [("Cache-Control", "private")]
    calls = crowd(lambda: shop(api), [api, other], "/shop")
    airline.may_answer.set()
    assert serials(calls) == [1, 1, 2]


def test_they_wait_while_its_lease_is_renewed_and_go_live_once_it_lapses(api, crowd, redis):
    _, follower = crowd(lambda: shop(api), [api], "/shop")
    (lease,) = map(flights.key_of, FLIGHTS.led.values())
    redis.pexpire(lease, 1000)
    FLIGHTS.renew()
    FLIGHTS.watch()
    assert (redis.pttl(lease) > 1000, follower.done()) == (True, False)
    redis.delete(lease)
    FLIGHTS.watch()
    assert serials([follower]) == [2]


def test_a_server_that_cancels_the_leader_harms_nobody(api, airline, crowd, monkeypatch):
    tasks, application = [], gateway.gateway

    async def noting(*arguments):
        tasks.append(asyncio.current_task())
        await application(*arguments)

    monkeypatch.setattr(gateway, "gateway", noting)
    _, *followers = crowd(lambda: shop(api), [api] * 2, "/shop")
    tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)
    eventually(tasks[0].cancelling)
    airline.may_answer.set()
    assert serials(followers) == [1, 1]
