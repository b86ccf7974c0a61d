import pytest

from ratelimits.core.config_cache import watcher
from tests.support.api import l2b


@pytest.fixture
def presets(api, upstream):
    """Both presets, in place of the example's routes."""
    for name in ("atlas", "rest"):
        l2b("apply", "--preset", name, "--upstream", upstream.url, "--identity", "header")
    watcher.poll()
