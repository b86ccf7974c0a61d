"""What a request says, in each way that an upstream might read it.

L2B cannot know which way its upstream does, so the strictest holds. Nearly every request reads one way.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any
from urllib.parse import parse_qsl

from django.http import HttpRequest

from l2b.gate import bodies
from l2b.gate.endpoints import Endpoint
from l2b.formats.spelling import Spelling
from l2b.formats.spelling import fold
from l2b.gate.tokens import as_text
from ratelimits.errors import Error, Refusal

Facts = dict[str, Any]  # what request expressions see: `path`, `body` and `query`

METHODS_WITH_A_BODY = ("POST", "PUT", "PATCH")
FORM = "application/x-www-form-urlencoded"
NESTING = re.compile(r"[\[.]")  # as in segments[0][carrier] or segments.0.carrier


def read(endpoint: Endpoint, request: HttpRequest, path: Mapping[str, Any]) -> list[Facts]:
    """The first is the request as it is written."""
    if endpoint.reads_body:
        documents = _bodies(endpoint, request)
    else:
        bodies.check_limits(request)
        documents = [None]
    if not (path or endpoint.reads_query):
        return [{"path": path, "body": body} for body in documents]
    queries = _queries(endpoint.spelling, request) if endpoint.reads_query else [None]
    return [
        {"path": path, "body": body, "query": query}
        for path, body, query in product(_paths(path), documents, queries)
    ]


def _bodies(endpoint: Endpoint, request: HttpRequest) -> list[Any]:
    body = bodies.request_json(request)
    if body is None and endpoint.needs_body and request.method in METHODS_WITH_A_BODY:
        raise Refusal(Error.INVALID_REQUEST, "This endpoint reads JSON, and the body is empty.")
    documents = [bodies.request_json(request), body] if endpoint.spelling.mend(body) else [body]
    parameters = "" if endpoint.reads_query else request.META.get("QUERY_STRING", "")
    if request.content_type and request.content_type.startswith(FORM):
        parameters += "&" + bodies.plain_body(request).decode("latin-1")
    if parameters and (filled := _filled_in(endpoint, body if isinstance(body, dict) else {}, parameters)):
        documents.append(filled)
    return documents


def _filled_in(endpoint: Endpoint, fields: dict[str, Any], parameters: str) -> dict[str, Any] | None:
    """Many frameworks let a parameter of the query or a form stand in for the body's field of that name."""
    filled = dict(fields)
    for key, written in parse_qsl(parameters):
        root, *nested = NESTING.split(key, 1)
        if name := endpoint.body_fields.get(fold(root)):
            # In JSON that is labelled as a form, a value runs on past the end of its string.
            value = written.partition('"')[0].strip()
            if nested or (filled.get(name) and as_text(filled[name]) != value):
                message = f"'{name}' is also given as a query or form parameter. Send it only in the JSON."
                raise Refusal(Error.INVALID_REQUEST, message)
            filled[name] = filled.get(name) or value
    return filled if filled != fields else None


def _paths(path: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Java's servers drop whatever follows a semicolon in a segment."""
    bare = {name: value.partition(";")[0] if type(value) is str else value for name, value in path.items()}
    return _distinct([path, bare])


def _queries(spelling: Spelling, request: HttpRequest) -> list[Any]:
    """Of a repeated parameter, some servers take the last and some the first."""
    exact = [(key, value) for key, values in request.GET.lists() for value in values]
    mended = [(name, value) for key, value in exact for name in spelling.names_like(key) or [key]]
    return _distinct(dict(pairs[::order]) for pairs in (exact, mended) for order in (1, -1))


def _distinct(values: Iterable[Any]) -> list[Any]:
    found: list[Any] = []
    found += (value for value in values if value not in found)
    return found
