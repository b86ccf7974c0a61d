"""TLS options for Redis and the broker that check both certificate and host name. Settings import this.

Celery checks neither unless it is told to, and reads a URL's options differently from redis-py.
"""

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.core.exceptions import ImproperlyConfigured
from redis import ConnectionPool

DEMANDS = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}


def redis_options(url: str) -> dict[str, Any]:
    """Those in the query of a `rediss://` URL, over safe defaults. Any other URL has none."""
    if not url.lower().startswith("rediss://"):
        return {}
    options = ConnectionPool.from_url(url).connection_kwargs
    given = {name: value for name, value in options.items() if name.startswith("ssl_")}
    wanted = given.get("ssl_cert_reqs", "required")
    # Celery's own spelling is CERT_REQUIRED.
    if (demand := DEMANDS.get(wanted.lower().removeprefix("cert_"))) is None:
        raise ImproperlyConfigured(f"ssl_cert_reqs must be required, optional or none, not “{wanted}”.")
    return {"ssl_check_hostname": demand != ssl.CERT_NONE} | given | {"ssl_cert_reqs": demand}


def for_broker(urls: str, behind_sentinels: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Celery's `broker_url` and `broker_use_ssl`. It takes several URLs with semicolons between them."""
    first = urls.partition(";")[0]
    match first.partition("://")[0].lower():
        case "rediss":
            # Options left in a URL would replace all of these.
            return ";".join(map(_without_tls_options, urls.split(";"))), redis_options(first)
        case "sentinel":
            return urls, behind_sentinels
        case "amqps":
            # None stands for the host in the URL.
            return urls, {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None}
    return urls, {}


def _without_tls_options(url: str) -> str:
    address, _, query = url.partition("?")
    others = [(name, value) for name, value in parse_qsl(query) if not name.startswith("ssl_")]
    return f"{address}?{urlencode(others)}" if others else address
