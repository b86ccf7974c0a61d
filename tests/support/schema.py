"""Routes to describe, and ways to read their description."""

from l2b.transfer import config
from ratelimits.core import config_cache
from tests.support.api import l2b

PREFIXES = {"atlas": "/atlas", "rest": "", "duffel": "", "amadeus": "", "hotelbeds": "", "ndc": "/acme"}


def apply_presets(url):
    for name, prefix in PREFIXES.items():
        l2b("apply", "--preset", name, "--upstream", url, "--identity", "forward", "--prefix", prefix)
    config_cache.poll()


def add_routes(*routes, **upstream):
    upstream = {"name": "other", "live_url": "http://127.0.0.1:9", "identity": "forward"} | upstream
    shared = {"method": "POST", "upstream": upstream["name"]}
    config.apply({"upstream": [upstream], "route": [shared | route for route in routes]})
    config_cache.poll()


def response_of(document, operation, status):
    name = operation["responses"][str(status)]["$ref"].rpartition("/")[2]
    return document["components"]["responses"][name]
