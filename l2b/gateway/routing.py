"""Finding a request's route. Only listed routes are forwarded."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from django.db.models.expressions import RawSQL

from l2b.gate.endpoints import Endpoint, SharedEndpoint
from l2b.gateway.destinations import Destination
from l2b.gateway.error_templates import ErrorTemplate
from l2b.gateway.models import ANY_METHOD, METHODS, Route, Upstream
from l2b.gateway.paths import UNSAFE_SEGMENT, WILDCARD
from l2b.gateway.tree import Tree
from ratelimits.core.config_cache import ConfigCache

QUERY = re.compile(r"[?#]")
DOT, MOST_DOTS = re.compile(r"(?<=[^.])\."), 8


class Target(NamedTuple):
    """An upstream, ready to use."""

    live: Destination | None = None
    sandbox: Destination | None = None  # without one, the test supplier stands in
    errors: ErrorTemplate | None = None


class Match(NamedTuple):
    method: str
    route: str
    endpoint: Endpoint
    target: Target
    prefix: str  # which is not forwarded
    parameters: dict[str, str]

    @property
    def is_wildcard(self) -> bool:
        return self.route.endswith(f"/{WILDCARD}")

    def without_prefix(self, raw_path: str) -> str:
        if not self.prefix:
            return raw_path
        # By segments, since a partner may have escaped a letter.
        rest = raw_path.split("/")[self.prefix.count("/") + 1 :]
        return "".join(f"/{segment}" for segment in rest)


class RouteTable:
    def __init__(self, routes: Iterable[Route]) -> None:
        self.matches = list(_matches(routes))
        self._as_written: Tree[Match] = Tree()
        self._in_any_spelling: Tree[Match] = Tree()
        for match in self.matches:
            self._as_written.add(match.route.split("/"), match)
            self._in_any_spelling.add(_loosely(match.route.split("/")), match)
        self._exact = {
            (match.method, match.route): match
            for match in self.matches
            if not ("{" in match.route or match.is_wildcard)
        }

    def find(self, method: str, raw_path: str) -> Match | None:
        """`%2F` stays inside its segment."""
        if match := self._exact.get((method, raw_path)):
            return match
        segments = _decoded(raw_path)
        found = _for_method(self._as_written.find(segments), method)
        if not found or self._is_a_disguise(segments, method, found[0]):
            return None
        named = zip(found[0].route.split("/"), segments, strict=False)
        return found[0]._replace(parameters={name[1:-1]: value for name, value in named if name[:1] == "{"})

    def methods_of(self, raw_path: str) -> Iterator[str]:
        return (method for method in METHODS if self.find(method, raw_path))

    def nearest(self, raw_path: str) -> Match | None:
        """For a call that has no route: one of the API that it was meant for."""
        found = self._in_any_spelling.find(_loosely(_decoded(raw_path)))
        return found[0][0] if found else None

    def _is_a_disguise(self, segments: list[str], method: str, match: Match) -> bool:
        """Whether some upstream could take the path for another route's."""
        for spelling in _spellings(segments):
            if any(map(UNSAFE_SEGMENT.match, spelling)):
                return True
            found = self._in_any_spelling.find(_loosely(spelling))
            # An id may hold an escaped slash, though the decoded path would then fall to a wildcard.
            if not found or (found[0][0].is_wildcard and not match.is_wildcard):
                continue
            if all(each.endpoint is not match.endpoint for each in _for_method(found, method)):
                return True
        return False


def _for_method(found: list[list[Match]], method: str) -> list[Match]:
    for alike in found:
        for wanted in (method, ANY_METHOD) if method in METHODS else ():
            if matches := [match for match in alike if match.method == wanted]:
                return matches
    return []


def _decoded(raw_path: str) -> list[str]:
    segments = raw_path.split("/")
    if "%" in raw_path or not raw_path.isascii():
        return [unquote(segment.encode("latin-1", "replace")) for segment in segments]
    return segments


def _spellings(segments: list[str]) -> Iterator[list[str]]:
    """Servers differ in whether they decode before they split, and some decode twice."""
    yield segments
    path = "/".join(segments)
    if (decoded := path.split("/")) != segments:
        yield decoded
    if (twice := unquote(path)) != path:
        yield twice.split("/")
    if (cut := QUERY.split(twice, 1)[0]) != twice:
        yield cut.split("/")
    # Rails and Spring take search.json for search.
    *start, last = "", *_loosely(decoded)
    for dot in islice(DOT.finditer(last), MOST_DOTS):
        yield [*start, last[: dot.start()]]


def _loosely(segments: Sequence[str]) -> list[str]:
    """Without what some server ignores: case, empty segments, `;x`, and a space or a dot at the end."""
    bare = (segment.partition(";")[0].strip().rstrip(". ") for segment in segments)
    return [
        each.lower() if each.isascii() else unicodedata.normalize("NFKC", each.upper()).lower()
        for each in bare
        if each
    ]


def _matches(routes: Iterable[Route]) -> Iterator[Match]:
    on_one_url = defaultdict(list)
    for route in routes:
        on_one_url[route.method, route.path].append(route)
    target_of = cache(_target_of)
    for (method, path), sharing in on_one_url.items():
        endpoints, upstream = [route.as_endpoint() for route in sharing], sharing[0].upstream
        endpoint = SharedEndpoint(endpoints) if any(each.when for each in endpoints) else endpoints[0]
        yield Match(method, path, endpoint, target_of(upstream), sharing[0].prefix, {})


def _target_of(upstream: Upstream) -> Target:
    return Target(
        Destination(upstream, upstream.live_url, upstream.live_headers),
        Destination(upstream, upstream.sandbox_url, upstream.sandbox_headers)
        if upstream.sandbox_url
        else None,
        ErrorTemplate(upstream.error_template) if upstream.error_template else None,
    )


def _load() -> RouteTable:
    # The transactions that last wrote the two rows, so even a change that was undone drops kept results.
    version = RawSQL(f"concat({Route._meta.db_table}.xmin, ' ', {Upstream._meta.db_table}.xmin)", [])
    return RouteTable(Route.objects.select_related("upstream").annotate(version=version))


routes = ConfigCache("routes", _load)
