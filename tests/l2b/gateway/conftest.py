import pytest

from l2b.gateway.models import METHODS, Route
from l2b.transfer import config
from ratelimits.core import config_cache
from tests.support.api import l2b, set_limits
from tests.support.wire import RawUpstream


@pytest.fixture
def presets(api, upstream):
    """Both presets, in place of the example's routes."""
    Route.objects.all().delete()
    for name in ("atlas", "rest"):
        l2b("apply", "--preset", name, "--upstream", upstream.url, "--identity", "header")
    config_cache.poll()


@pytest.fixture
def raw(configured):
    """An upstream on raw sockets, under /base, behind every method of /things/{id}, which reads nothing."""
    with RawUpstream() as server:
        route = {"path": "/things/{id}", "upstream": "supplier"}
        config.apply(
            {
                "upstream": [{"name": "supplier", "live_url": f"{server.url}/base"}],
                "route": [route | {"method": method} for method in METHODS],
            }
        )
        set_limits(rate_per_second=10_000, burst=10_000)
        yield server
