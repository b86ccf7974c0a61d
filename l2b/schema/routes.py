"""The gateway's routes, and what they make of the endpoints that Django would otherwise answer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from l2b.gate.endpoints import SharedEndpoint
from l2b.gateway import unlisted
from l2b.gateway.paths import shape_of
from l2b.gateway.routing import Match, RouteTable
from l2b.schema.operations import ANY_METHOD, Keys, Operation


def in_front_of(views: Sequence[Operation], table: RouteTable) -> list[Operation]:
    supplied = [view for view in views if view.keys is Keys.SANDBOX]
    reached = defaultdict[tuple[str, str], list[Operation]](list)
    for prefix in {match.prefix for match in table.matches}:
        for view in supplied:
            match = table.find(view.method, prefix + view.path)
            if match and match.prefix == prefix and match.endpoint.format == "json":
                mounted = replace(view, path=prefix + view.path, name="") if prefix else view
                reached[match.method, match.route].append(mounted)
    operations = [view for view in views if _gets_through(view, table)]
    for match in table.matches:
        operations += _operations(match, reached[match.method, match.route])
    return operations


def _gets_through(view: Operation, table: RouteTable) -> bool:
    method = "POST" if view.method == ANY_METHOD else view.method
    return not (table.find(method, view.path) or unlisted.match(view.path))


def _operations(match: Match, supplied: list[Operation]) -> Iterator[Operation]:
    """`supplied` are the test supplier's endpoints that fall to this route."""
    url, target = (match.method, shape_of(match.route)), match.target
    twin = next((each for each in supplied if (each.method, shape_of(each.path)) == url), None)
    keys = Keys.STAND_IN if twin else Keys.LIVE_BUT_FOR_SOME if supplied else Keys.LIVE
    shared = match.endpoint.operations if isinstance(match.endpoint, SharedEndpoint) else ()
    for endpoint in shared or [match.endpoint]:
        route = Operation(
            match.method,
            match.route,
            endpoint,
            Keys.BOTH if target.sandbox else keys,
            summary=endpoint.summary,
            group=match.prefix,
            is_shared=bool(shared),
            error_format=target.errors.format if target.errors else "",
        )
        yield _described_as(twin, route) if twin else route
        if not (target.sandbox or endpoint.when):
            # Of all that a wider route takes, these are what a sandbox key can call.
            for each in supplied:
                if each is not twin:
                    narrowed = replace(route, method=each.method, path=each.path, summary="", is_shared=False)
                    yield _described_as(each, replace(narrowed, keys=Keys.STAND_IN))


def _described_as(supplied: Operation, route: Operation) -> Operation:
    return replace(
        route,
        summary=route.summary or supplied.summary,
        group=route.group or supplied.group,
        name="" if route.is_shared else supplied.name,
        bodies=supplied.bodies,
    )
