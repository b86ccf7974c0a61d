"""The site insists on HTTPS exactly when its public URL has it."""

from l2b.site.environment import as_in_url, public_url
from l2b.site.pages import PAGES
from l2b.site.settings.base import ALLOWED_HOSTS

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
