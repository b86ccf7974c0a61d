import pytest

from l2b.sandbox import tasks
from tests.l2b.sandbox.partner import Shopper
from tests.support.api import configure

CLIENTS = """
[[plan]]
name = "roomy"
rate_per_second = 10000
burst = 10000
daily_quota = 100000
free_searches_per_day = 1000
searches_per_booking = 500

[[client]]
code = "ACME"
live_approved = true
live = { plan = "roomy" }
sandbox = { plan = "roomy" }

[[client]]
code = "OTHER"
sandbox = { plan = "roomy" }
"""


@pytest.fixture
def clients():
    """An install with no route, upstream, carrier or rule."""
    configure(CLIENTS)


@pytest.fixture
def sandbox(clients, clock):
    return Shopper.for_client("ACME", "sandbox")


@pytest.fixture
def queued(monkeypatch):
    """The arguments and options of each search handed to Celery."""
    calls = []
    monkeypatch.setattr(
        tasks.run_search, "apply_async", lambda *given, **options: calls.append((*given, options))
    )
    return calls
