"""The sandbox and the OpenAPI schema."""

from l2b.site.settings.base import INSTALLED_APPS

INSTALLED_APPS.insert(INSTALLED_APPS.index("l2b.gateway") + 1, "l2b.sandbox")
