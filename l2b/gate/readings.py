"""What a request says, in each way that an upstream might read it.

L2B cannot know which way its upstream does, so the strictest holds. Nearly every request reads one way.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any
from urllib.parse import parse_qsl

from l2b.formats.documents import as_text
from l2b.formats.messages import Request
from l2b.formats.requests import RequestBody
from l2b.formats.spelling import Spelling, fold
from l2b.gate.endpoints import Endpoint
from ratelimits.errors import Error, Refusal

Reading = dict[str, Any]  # what request expressions see: `path`, `body` and `query`

METHODS_WITH_A_BODY = ("POST", "PUT", "PATCH")
FORM = "application/x-www-form-urlencoded"
NESTING = re.compile(r"[\[.]")  # as in segments[0][carrier] or segments.0.carrier


def of(endpoint: Endpoint, request: Request, body: RequestBody) -> list[Reading]:
    """The first is the request as it is written."""
    if endpoint.reads_body:
        documents = _bodies(endpoint, request, body)
    else:
        body.check_limits()
        documents = [None]
    path = request.parameters
    if len(documents) == 1 and not (path or endpoint.reads_query):
        return [{"path": path, "body": documents[0]}]
    queries = (
        _queries(endpoint.spelling, request.meta.get("QUERY_STRING", "")) if endpoint.reads_query else [None]
    )
    return [
        {"path": path, "body": document, "query": query}
        for path, document, query in product(_paths(path), documents, queries)
    ]


def _bodies(endpoint: Endpoint, request: Request, body: RequestBody) -> list[Any]:
    document = body.json()
    if document is None and endpoint.needs_body and request.method in METHODS_WITH_A_BODY:
        raise Refusal(Error.INVALID_REQUEST, "This endpoint reads JSON, and the body is empty.")
    documents = [body.json(), document] if endpoint.spelling.normalise(document) else [document]
    parameters = "" if endpoint.reads_query else request.meta.get("QUERY_STRING", "")
    if FORM in request.meta.get("CONTENT_TYPE", "").lower():
        parameters += "&" + body.plain().decode("latin-1")
    if parameters and (
        filled := _filled_in(endpoint, document if isinstance(document, dict) else {}, parameters)
    ):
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


def _queries(spelling: Spelling, query: str) -> list[Any]:
    """Of a repeated parameter, some servers take the last and some the first."""
    exact = parse_qsl(query, keep_blank_values=True)
    mended = [(name, value) for key, value in exact for name in spelling.names_like(key) or [key]]
    return _distinct(dict(pairs[::order]) for pairs in (exact, mended) for order in (1, -1))


def _distinct(values: Iterable[Any]) -> list[Any]:
    found: list[Any] = []
    found += (value for value in values if value not in found)
    return found
