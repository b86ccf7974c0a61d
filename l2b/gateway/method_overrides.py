"""Some clients post a long query, and say in a header that they mean GET."""

from typing import Any

from l2b.formats.messages import Request, header_key
from l2b.gate.endpoints import Endpoint, SharedEndpoint
from l2b.gateway.routing import RouteTable

HEADERS = ("x-http-method-override", "x-http-method", "x-method-override")


def passed_on(request: Request, endpoint: Endpoint, table: RouteTable) -> dict[str, str]:
    """Those that the route lists, unless they lead to an operation that is counted differently."""
    sent = {name: request.meta.get(header_key(name), "") for name in HEADERS}
    return {
        name: method
        for name, method in sent.items()
        if method.upper() in endpoint.method_overrides and _is_alike(endpoint, method.upper(), request, table)
    }


def _is_alike(endpoint: Endpoint, method: str, request: Request, table: RouteTable) -> bool:
    if (match := table.find(method, request.raw_path)) is None or match.endpoint is endpoint:
        return True
    others = match.endpoint.operations if isinstance(match.endpoint, SharedEndpoint) else [match.endpoint]
    # The other's `booking` or `cancellation` would go unread, even if this route has one of its own.
    return all(_counts_as(other) == _counts_as(endpoint) and not other.commits for other in others)


def _counts_as(endpoint: Endpoint) -> tuple[Any, ...]:
    search_when = endpoint.search_when and endpoint.search_when.source
    counts = endpoint.action, endpoint.is_search, search_when, endpoint.has_own_bucket, endpoint.commits
    return *counts, endpoint.scope, endpoint.requires_key, bool(endpoint.login)
