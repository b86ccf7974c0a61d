"""The audit log."""

from l2b.site.settings.base import MIDDLEWARE

MIDDLEWARE += ["l2b.audit.middleware.audit_middleware"]
