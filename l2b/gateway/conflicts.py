"""Faults that no route or upstream shows by itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from l2b.expressions import compile_expression
from l2b.gateway.models import Route, Upstream
from l2b.gateway.paths import shape_of


def of(changed: Iterable[Route], others: Iterable[Route]) -> Iterator[tuple[Route, str]]:
    on_one_url = defaultdict(list)
    for other in others:
        on_one_url[other.method, shape_of(other.path)].append(other)
    for route in changed:
        if problem := _with_identity(route) or _with(on_one_url[route.method, shape_of(route.path)], route):
            yield route, problem


def _with_identity(route: Route) -> str:
    if route.upstream.identity == Upstream.Identity.FORWARD:
        return ""
    if route.login:
        return f'A login needs identity = "forward" on the upstream {route.upstream}.'
    credential = compile_expression(route.credential, route.format) if route.credential else None
    if credential and any(map(credential.reads, ("body", "query", "path"))):
        return (
            f"A credential that is not in a header would reach the upstream {route.upstream}, so that needs "
            'identity = "forward".'
        )
    return ""


def _with(others: list[Route], route: Route) -> str:
    for other in others:
        if other.pk == route.pk:
            continue
        if other.upstream.name != route.upstream.name:
            return claimed_by(other.upstream)
        if other.path != route.path:
            return f"It matches the same calls as {other}. Name their parameters alike."
        if other.format != route.format:
            return f"Routes on one URL need one format, and {other} has {other.format}."
    return ""


def claimed_by(upstream: Upstream) -> str:
    return f"The upstream {upstream} has a route there. Remove it, or mount one of the two under a prefix."
