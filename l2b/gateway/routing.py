"""Finding a request's route. Only listed routes are forwarded, spelled exactly as listed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from l2b.gate.endpoints import Endpoint
from l2b.gateway.models import METHODS, Route, Upstream
from l2b.gateway.paths import PARAMETER, UNSAFE_SEGMENT
from ratelimits.core.config_cache import ConfigCache


class Match(NamedTuple):
    endpoint: Endpoint
    upstream: Upstream
    parameters: dict[str, str]


class Template(NamedTuple):
    segments: list[str]
    match: Match

    def parameters_in(self, segments: list[str]) -> dict[str, str] | None:
        parameters = {}
        for expected, segment in zip(self.segments, segments, strict=True):
            if not expected.startswith("{"):
                if segment != expected:
                    return None
            elif segment and not UNSAFE_SEGMENT.match(segment):
                parameters[expected[1:-1]] = segment
            else:
                return None
        return parameters


class RouteTable:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._exact: dict[tuple[str, str], Match] = {}
        self._templates: defaultdict[tuple[str, int], list[Template]] = defaultdict(list)
        # Where two templates fit, the one with a literal segment earlier wins.
        for route in sorted(routes, key=lambda route: [part[:1] == "{" for part in route.path.split("/")]):
            match = Match(route.as_endpoint(), route.upstream, {})
            if PARAMETER.search(route.path):
                segments = route.path.split("/")
                self._templates[route.method, len(segments)].append(Template(segments, match))
            else:
                self._exact[route.method, route.path] = match

    def find(self, method: str, path: str) -> Match | None:
        if match := self._exact.get((method, path)):
            return match
        segments = path.split("/")
        for template in self._templates.get((method, len(segments)), ()):
            if (parameters := template.parameters_in(segments)) is not None:
                return template.match._replace(parameters=parameters)
        return None

    def methods_of(self, path: str) -> Iterator[str]:
        return (method for method in METHODS if self.find(method, path))


routes = ConfigCache("routes", lambda: RouteTable(Route.objects.select_related("upstream")))
