"""What a request says, in each way that an upstream might read it.

L2B cannot know which way its upstream does, so the strictest holds. Nearly every request reads one way.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any
from urllib.parse import parse_qsl

from l2b.expressions import Expression
from l2b.formats.documents import as_text
from l2b.formats.messages import Request, header_key
from l2b.formats.requests import FORM, RequestBody
from l2b.formats.spelling import Spelling, fold
from ratelimits.errors import Error, Refusal

Reading = dict[str, Any]  # what request expressions see: `path`, `body`, `query` and `headers`

METHODS_WITH_A_BODY = ("POST", "PUT", "PATCH")
NESTING = re.compile(r"[\[.]")  # as in segments[0][carrier] or segments.0.carrier
MOST_VALUES = 100


class Reader:
    """Reads as much of a request as some expressions need."""

    def __init__(
        self, body_format: str, expressions: Iterable[Expression | None], *, checks_body: bool = True
    ) -> None:
        given = [expression for expression in expressions if expression]
        self.format = body_format
        self.reads_body, self.reads_query, self.reads_path = (
            any(expression.reads(part) for expression in given) for part in ("body", "query", "path")
        )
        self.headers = sorted({name for expression in given for name in expression.fields_of("headers")})
        self._checks_body = checks_body
        # Where the facts may also come from elsewhere, a call without a body still has them.
        self._needs_body = not (self.reads_query or self.reads_path or self.headers) and any(
            expression.reads("body") and (body_format == "xml" or not expression.reads("response"))
            for expression in given
        )
        self._spelling = Spelling({name for expression in given for name in expression.names} - {"body"})
        self._body_fields = {fold(name): name for each in given for name in each.fields_of("body")}

    def read(self, request: Request, body: RequestBody) -> list[Reading]:
        """The first is the request as it is written."""
        documents, path = self._documents(request, body), request.parameters
        if len(documents) == 1 and not (path or self.reads_query or self.headers):
            return [{"path": path, "body": documents[0]}]
        query = request.meta.get("QUERY_STRING", "")
        queries = self._fields(parse_qsl(query, keep_blank_values=True)) if self.reads_query else [None]
        headers = self.headers_of(request)
        return [
            {"path": path, "body": document, "query": query, "headers": headers}
            for path, document, query in product(_paths(path), documents, queries)
        ]

    def headers_of(self, request: Request) -> dict[str, str]:
        """Those that are read, as the expressions spell them."""
        return {name: value for name in self.headers if (value := request.meta.get(header_key(name)))}

    def _documents(self, request: Request, body: RequestBody) -> Sequence[Any]:
        if not (self.reads_body or self._checks_body):
            return [None]
        if self.format == "xml":
            documents: Sequence[Any] = body.xml() or [None]
        elif self.reads_body:
            documents = self._json_or_form(request, body)
        else:
            body.check_limits()
            return [None]
        if documents[0] is None and self._needs_body and request.method in METHODS_WITH_A_BODY:
            raise Refusal(
                Error.INVALID_REQUEST, f"This endpoint reads {self.format.upper()}, and the body is empty."
            )
        return documents

    def _json_or_form(self, request: Request, body: RequestBody) -> list[Any]:
        parameters = "" if self.reads_query else request.meta.get("QUERY_STRING", "")
        is_labelled_a_form = FORM in request.meta.get("CONTENT_TYPE", "").lower()
        if is_labelled_a_form and (form := body.form()):
            self._refuse_nesting(form)
            documents = self._fields(form)
        else:
            document = body.json()
            documents = [body.json(), document] if self._spelling.normalise(document) else [document]
            if is_labelled_a_form:
                parameters += "&" + body.plain().decode("latin-1")
        if parameters:
            fields = documents[-1] if isinstance(documents[-1], dict) else {}
            if (filled := self._filled_in(fields, parameters)) != fields:
                documents.append(filled)
        return documents

    def _filled_in(self, fields: dict[str, Any], parameters: str) -> dict[str, Any]:
        """Many frameworks let a parameter of the query or a form stand in for a field of the body."""
        filled = dict(fields)
        for key, written in parse_qsl(parameters):
            root, *nested = NESTING.split(key, 1)
            if name := self._body_fields.get(fold(root)):
                # In JSON that is labelled as a form, a value runs on past the end of its string.
                value = written.partition('"')[0].strip()
                if nested or (filled.get(name) and as_text(filled[name]) != value):
                    message = (
                        f"'{name}' is also given as a query or form parameter. Send it only in the body."
                    )
                    raise Refusal(Error.INVALID_REQUEST, message)
                filled[name] = filled.get(name) or value
        return filled

    def _refuse_nesting(self, form: list[tuple[str, str]]) -> None:
        """In segments[0][carrier]=VJ, or in data={"carrier": "VJ"}, expressions would find nothing."""
        for key, value in form:
            root, *nested = NESTING.split(key, 1)
            name = self._body_fields.get(fold(root))
            if value.lstrip().startswith(("{", "[")):
                nested, inside = [value], fold(value)
                name = name or next(
                    (each for like, each in self._body_fields.items() if like in inside), None
                )
            if nested and name:
                message = (
                    f"This endpoint does not read '{name}' from nested form fields. Send application/json."
                )
                raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)

    def _fields(self, exact: list[tuple[str, str]]) -> list[Any]:
        """Of a repeated parameter, some servers take the last and some the first."""
        mended = [(name, value) for key, value in exact for name in self._spelling.names_like(key) or [key]]
        return _distinct(dict(pairs[::order]) for pairs in (exact, mended) for order in (1, -1))


def values_of(expression: Expression, reading: Reading) -> list[Any]:
    """Each that an upstream might take. Each may cost a look-up, and XML can repeat an element."""
    values = expression.candidates(reading)
    if len(values) > MOST_VALUES and len(values := list(dict.fromkeys(map(as_text, values)))) > MOST_VALUES:
        message = f"The request names over {MOST_VALUES} offers, orders, carriers or keys. Name fewer."
        raise Refusal(Error.INVALID_REQUEST, message)
    return values


def _paths(path: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Java's servers drop whatever follows a semicolon in a segment."""
    bare = {name: value.partition(";")[0] if type(value) is str else value for name, value in path.items()}
    return _distinct([path, bare])


def _distinct(values: Iterable[Any]) -> list[Any]:
    found: list[Any] = []
    found += (value for value in values if value not in found)
    return found
