"""Where a call would go, or why it has no route, in words."""

from collections.abc import Iterator
from urllib.parse import unquote

from django.urls import is_valid_path

from l2b.formats.messages import header_key
from l2b.gate.endpoints import SharedEndpoint
from l2b.gateway import method_overrides, unlisted
from l2b.gateway.explain.dry_runs import DryRun
from l2b.gateway.explain.quoting import Quoter, refusal_in_words
from l2b.gateway.paths import is_reserved
from l2b.gateway.routing import RouteTable


def of_match(run: DryRun, table: RouteTable, quote: Quoter) -> Iterator[str]:
    match, request, endpoint = run.match, run.request, run.endpoint
    if isinstance(endpoint, SharedEndpoint):
        yield f"It matches {match.method} {match.route}, but no operation there is chosen."
    else:
        summary = f" ({endpoint.summary})" if endpoint.summary else ""
        yield f"It matches the route {match.method} {match.route}{summary}."
    if (to := match.target.live) and not run.refusal:
        path = to.base_path.decode() + quote.path(match.without_prefix(request.raw_path)) or "/"
        query = ", with its query" if request.meta["QUERY_STRING"] else ""  # which may hold a key
        yield f"The upstream {to.name} would get {request.method} {path}{query}."
        passed_on = method_overrides.passed_on(request, endpoint, table)
        for name in method_overrides.HEADERS:
            if name in passed_on:
                yield f"Its {name} header, for {passed_on[name].upper()}, is passed on."
            elif header_key(name) in request.meta:
                yield (
                    f"Its {name} header is dropped: `method_overrides` does not list that method, "
                    "or it leads to a route that is counted differently."
                )
    if run.has_usual_key or run.credentials:
        yield "It carries a key, which only a live call checks."
    elif not run.refusal:
        yield "No key was found in it, so a live call would get 401. The rest supposes a good one."
    if endpoint.scope:
        yield f"It needs the scope {endpoint.scope}."


def of_miss(method: str, raw_path: str, table: RouteTable) -> Iterator[str]:
    if is_reserved(method, unquote(raw_path)):
        yield f"L2B serves {raw_path} itself, so no route can have it."
        return
    if methods := list(table.methods_of(raw_path)):
        yield f"No route matches: this path has one for {' and '.join(methods)}, but not for {method}."
    elif near := table.nearest(raw_path):
        yield (
            f"No route matches: this path is respelled, and an upstream could take it for another. "
            f"The nearest route is {near.method} {near.route}."
        )
    else:
        yield f"No route matches {method} {raw_path}."
    # It may have been saved on its way to the upstream.
    for prefix in sorted({match.prefix for match in table.matches} - {""}):
        if table.find(method, prefix + raw_path):
            yield f"One would match with {prefix} before the path."
    view = unlisted.match(raw_path) is None and is_valid_path(unquote(raw_path))
    if view and view.func is not unlisted.view:
        yield "It goes on to one of this site's own views, such as the sandbox's. Those are not explained."
    else:
        yield refusal_in_words(unlisted.refusal_at(raw_path))
