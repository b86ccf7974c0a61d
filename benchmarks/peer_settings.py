"""The standalone site's settings, stripped to what a comparison needs."""

from l2b.site.settings import *  # noqa: F403
from l2b.site.settings import INSTALLED_APPS

INSTALLED_APPS += ["rest_framework_api_key"]
MIDDLEWARE = []
ROOT_URLCONF = "peers"
