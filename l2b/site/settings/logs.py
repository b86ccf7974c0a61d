"""Logs: JSON, or text on a terminal."""

import sys

from django.core.exceptions import ImproperlyConfigured

from l2b.site.settings.base import env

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
