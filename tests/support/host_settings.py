"""The host project's settings, with Django's pool, and with ways to tell its workers apart."""

from agency.settings import *  # noqa: F403
from agency.settings import DATABASES, MIDDLEWARE

DATABASES["default"]["OPTIONS"] = DATABASES["default"].get("OPTIONS", {}) | {"pool": {"max_size": 8}}
MIDDLEWARE.insert(0, "tests.support.host_probes.name_the_worker")
ROOT_URLCONF = "tests.support.host_probes"
