"""Security and logs. The site insists on HTTPS exactly when its public URL has it."""

import sys

from django.core.exceptions import ImproperlyConfigured

from l2b.site.environment import as_in_url, public_url
from l2b.site.pages import PAGES
from l2b.site.settings.base import ALLOWED_HOSTS, MIDDLEWARE, env

MIDDLEWARE.insert(0, "l2b.monitoring.middleware.MonitoringMiddleware")
MIDDLEWARE.insert(
    MIDDLEWARE.index("django.middleware.security.SecurityMiddleware"),
    "l2b.site.pages.PublicAddressMiddleware",
)

if _url := public_url():
    ALLOWED_HOSTS.append(as_in_url(_url.hostname or ""))
    CSRF_TRUSTED_ORIGINS = [_url.geturl()]
    if _url.scheme == "https":
        SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
        SECURE_SSL_HOST = _url.netloc
        # Probes come over HTTP, and redirecting a partner's call would not take its key back.
        SECURE_REDIRECT_EXEMPT = [f"^(?!{PAGES.pattern})"]
        SECURE_HSTS_SECONDS = 365 * 24 * 3600
        # HSTS for subdomains and for browsers' preload lists binds hosts that are not L2B's.
        SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

_formatters = {"json": "l2b.monitoring.logs.JsonFormatter", "text": "l2b.monitoring.logs.TextFormatter"}
_format = env.str("L2B_LOG_FORMAT", default="").lower() or ("text" if sys.stderr.isatty() else "json")
if _format not in _formatters:
    raise ImproperlyConfigured(f"L2B_LOG_FORMAT must be json or text, not “{_format}”.")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lines": {"()": _formatters[_format]}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "lines"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"l2b.access": {"level": "INFO"}, "psycopg.pool": {"level": "ERROR"}},
}
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
