"""The sandbox, the OpenAPI schema, and pages that meet an unreadable secret."""

from l2b.site.settings.base import INSTALLED_APPS, MIDDLEWARE

INSTALLED_APPS.insert(INSTALLED_APPS.index("l2b.gateway") + 1, "l2b.sandbox")
MIDDLEWARE += ["ratelimits.middleware.UnreadableSecretsMiddleware"]
