"""Finding a request's route. Only listed routes are forwarded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from l2b.gate.endpoints import Endpoint
from l2b.gateway.destinations import Destination
from l2b.gateway.models import METHODS, Route
from l2b.gateway.paths import PARAMETER, UNSAFE_SEGMENT
from ratelimits.core.config_cache import ConfigCache


class Match(NamedTuple):
    route: str
    endpoint: Endpoint
    live: Destination | None
    sandbox: Destination | None  # without one, the test supplier stands in
    parameters: dict[str, str]


class RouteTable:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._exact: dict[tuple[str, str], Match] = {}
        self._by_length: defaultdict[int, list[tuple[str, list[str], Match]]] = defaultdict(list)
        # Where two routes fit, the one with a literal segment earlier wins.
        for route in sorted(routes, key=lambda route: [part[:1] == "{" for part in route.path.split("/")]):
            upstream, segments = route.upstream, route.path.split("/")
            live = Destination(upstream, upstream.live_url, upstream.live_headers)
            sandbox = (
                Destination(upstream, upstream.sandbox_url, upstream.sandbox_headers)
                if upstream.sandbox_url
                else None
            )
            match = Match(route.path, route.as_endpoint(), live, sandbox, {})
            self._by_length[len(segments)].append((route.method, segments, match))
            if not PARAMETER.search(route.path):
                self._exact[route.method, route.path] = match

    def find(self, method: str, raw_path: str) -> Match | None:
        """`%2F` stays inside its segment."""
        if match := self._exact.get((method, raw_path)):
            return match
        segments = [unquote(segment.encode("latin-1", "replace")) for segment in raw_path.split("/")]
        if any("/" in segment for segment in segments) and self._is_a_disguise(segments):
            return None
        for its_method, template, match in self._by_length.get(len(segments), ()):
            if its_method == method and (parameters := _parameters(template, segments)) is not None:
                return match._replace(parameters=parameters)
        return None

    def methods_of(self, raw_path: str) -> Iterator[str]:
        return (method for method in METHODS if self.find(method, raw_path))

    def _is_a_disguise(self, segments: list[str]) -> bool:
        """Whether an upstream that decodes a path before it splits it could take this for another route."""
        parts = "/".join(segments).split("/")
        if any(map(UNSAFE_SEGMENT.match, parts)):
            return True
        bare = [part.partition(";")[0].lower() for part in parts]
        as_sent = [
            match
            for _, template, match in self._by_length.get(len(segments), ())
            if _parameters(template, segments)
        ]
        return any(
            _parameters([part.lower() for part in template], reading) is not None and match not in as_sent
            for reading in (bare, ["", *filter(None, bare)])
            for _, template, match in self._by_length.get(len(reading), ())
        )


def _parameters(template: list[str], segments: list[str]) -> dict[str, str] | None:
    parameters = {}
    for expected, segment in zip(template, segments, strict=True):
        if not expected.startswith("{"):
            if segment != expected:
                return None
        elif segment and not UNSAFE_SEGMENT.match(segment):
            parameters[expected[1:-1]] = segment
        else:
            return None
    return parameters


routes = ConfigCache("routes", lambda: RouteTable(Route.objects.select_related("upstream")))
