"""The host project, with several workers, under each server. They differ in when they load it and fork."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application
from django.db.models import Sum
from django.utils import timezone

from l2b.evaluation import runs
from l2b.models import SlotCount
from l2b.transfer import config
from ratelimits.issuing import issue_key
from ratelimits.models import Account, ApiKey
from tests.support.api import ROOT, set_limits, statuses
from tests.support.host import HOST, PROGRAMS, SERVERS, Host
from tests.support.site import Partner, eventually

WORKERS = 3


@pytest.fixture
def host(server, upstream):
    if server == "uwsgi" and not (PROGRAMS / "uwsgi").exists():
        pytest.skip("uWSGI is not installed.")
    config.apply(config.read(HOST / "l2b.toml"))
    set_limits(rate_per_second=10_000, burst=10_000)
    host = Host(
        AIRLINE_URL=upstream.url, DJANGO_SETTINGS_MODULE="tests.support.host_settings", PYTHONPATH=str(ROOT)
    )
    try:
        host.start(server, WORKERS)
        yield host
    finally:
        host.kill()


@pytest.fixture
def partner(host):
    return Partner(host.port, issue_key(Account.objects.get(environment="live")).secret)


def workers_of(responses):
    return {response.headers["X-Worker"] for response in responses}


def until_every_worker_has(call, answered=lambda response: True):
    """Repeat a call, several at a time, and return all the responses."""
    responses = []

    def every_worker_has():
        responses.extend(pool.map(lambda _: call(), range(12)))
        return len(workers_of(filter(answered, responses))) == WORKERS

    with ThreadPoolExecutor(12) as pool:
        eventually(every_worker_has, seconds=60)
    return responses


def counted():
    list(runs.evaluate(time.time()))
    return SlotCount.objects.aggregate(calls=Sum("live"))["calls"]


@pytest.mark.parametrize("server", SERVERS)
def test_every_worker_counts_its_calls_and_hears_of_a_revocation(host, partner):
    fares = until_every_worker_has(lambda: partner.request("GET", "/fares/VJ"))
    assert set(statuses(fares)) == {200}
    eventually(lambda: counted() == len(fares))

    ApiKey.objects.update(revoked_at=timezone.now())
    deadline = time.monotonic() + 2

    def call_with_the_revoked_key():
        is_late = time.monotonic() > deadline
        response = partner.request("GET", "/v1/usage")
        assert response.status_code == 401 or not is_late
        return response

    until_every_worker_has(call_with_the_revoked_key, lambda response: response.status_code == 401)


# uvicorn ends a worker by a signal, so that nothing runs at its exit.
@pytest.mark.parametrize("server", sorted(SERVERS.keys() - {"uvicorn"}))
def test_stopping_loses_no_count(host, partner):
    fares = until_every_worker_has(lambda: partner.request("GET", "/fares/VJ"))
    host.process.terminate()
    host.process.wait(60)
    assert counted() == len(fares)


@pytest.mark.parametrize("server", ["gunicorn-preload"])
def test_workers_that_replace_others_share_no_database_connection(host, partner):
    numbers = count()

    def echo():
        response = partner.request("GET", f"/echo/{(number := next(numbers))}")
        assert (response.status_code, response.content) == (200, b"%d" % number)
        return response

    until_every_worker_has(lambda: partner.request("GET", "/fares/VJ"))
    eventually(counted)  # by now a chore in the master would have opened its pool
    old = workers_of(until_every_worker_has(echo))
    host.process.send_signal(signal.SIGHUP)
    until_every_worker_has(echo, lambda response: response.headers["X-Worker"] not in old)


def test_an_old_uwsgi_without_threads_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "uwsgi", SimpleNamespace(has_threads=0))
    with pytest.raises(ImproperlyConfigured, match="--enable-threads"):
        get_wsgi_application()
