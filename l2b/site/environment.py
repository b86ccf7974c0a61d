"""What the standalone site needs from its environment. Settings import this."""

import os
from urllib.parse import SplitResult, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


def require(*names: str) -> None:
    if missing := [name for name in names if not os.environ.get(name)]:
        raise ImproperlyConfigured(
            f"Set {', '.join(missing)} in the environment. Only `l2b up` does without."
        )


def require_secret_key() -> None:
    try:
        _ = settings.SECRET_KEY
    except ImproperlyConfigured:
        raise ImproperlyConfigured(
            f"SECRET_KEY is not set, and no `l2b up` has left one in {settings.L2B_DATA.path}. Set it, or "
            "run this in the folder where `l2b up` runs, or set L2B_DATA."
        ) from None


def public_url() -> SplitResult | None:
    if not (text := os.environ.get("L2B_PUBLIC_URL")):
        return None
    try:
        url = urlsplit(text.lower().rstrip("/"))
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not any(url[2:]):
            return url
    except ValueError:
        pass
    raise ImproperlyConfigured(
        f"L2B_PUBLIC_URL must be a scheme and a host, such as https://api.example.com, not “{text}”."
    )


def as_in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
