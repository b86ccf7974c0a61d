"""The statuses, refusals and headers that the gate adds to an operation."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import NamedTuple

import orjson

from l2b.sandbox.failures import Failure
from l2b.schema.bodies import Bodies
from l2b.schema.components import JSON, MEDIA_TYPES, Json, reference
from l2b.schema.operations import Keys, Operation
from ratelimits.conf import conf
from ratelimits.errors import Error

USUAL_RENDERER = "ratelimits.errors.render_json"
RATIO_HEADERS = ("x-l2b-state", "x-l2b-current", "x-l2b-limit", "x-l2b-window-minutes")
BLOCKING_HEADERS = ("x-l2b-carrier", "x-l2b-reason")
HEADER_OF_STATUS = {
    401: "WWW-Authenticate",
    405: "Allow",
    409: "Retry-After",
    429: "Retry-After",
    503: "Retry-After",
}
ORDER = {error: position for position, error in enumerate(Error)}
OWN_ANSWER = "The API's own answer."


class Traits(NamedTuple):
    """All that responses depend on. Many routes are alike in it."""

    bodies: Bodies | None
    format: str
    error_types: tuple[str, ...]  # empty if refusals have L2B's usual body
    is_forwarded: bool
    refusals: frozenset[tuple[int, Error]]
    has_ratio: bool
    blocked_statuses: frozenset[int]  # those of a search that is degraded or rejected
    reuses: bool

    @classmethod
    def of(cls, operations: Sequence[Operation]) -> "Traits":
        first = operations[0]
        own_renderer = () if conf.error_renderer == USUAL_RENDERER else ("*/*",)
        return cls(
            first.bodies,
            first.endpoint.format,
            MEDIA_TYPES.get(first.error_format, own_renderer),
            first.endpoint.is_charged and first.keys is not Keys.SANDBOX,
            frozenset(refusal for each in operations for refusal in _refusals(each)),
            any(each.has_ratio for each in operations),
            frozenset(
                status
                for each in operations
                if each.may_be_blocked
                for status in (200, each.endpoint.rejected_http_status)
            ),
            any(each.endpoint.reuses for each in operations),
        )


class Responses:
    """Each is written once, among the components, which keeps a large document small."""

    def __init__(self) -> None:
        self.shared: Json = {}
        self._known: dict[Traits, Json] = {}

    def of(self, operations: Sequence[Operation]) -> Json:
        if (traits := Traits.of(operations)) not in self._known:
            self._known[traits] = {status: self._share(status, each) for status, each in _responses(traits)}
        return self._known[traits]

    def _share(self, status: str, response: Json) -> Json:
        name = f"Status{status.title()}_{hashlib.sha256(orjson.dumps(response)).hexdigest()[:10]}"
        self.shared[name] = response
        return reference("responses", name)


def _refusals(operation: Operation) -> Iterator[tuple[int, Error]]:
    endpoint = operation.endpoint
    only_if = {
        "idempotency_key_required": endpoint.requires_key,
        "api_quota_exceeded": operation.spends_quota,
        "look_to_book_exceeded": operation.spends_allowance,
        "l2b_rejected": operation.may_be_controlled,
    }
    for error in Error:
        if only_if.get(error.code, endpoint.honours_key or not error.code.startswith("idempotency_")):
            yield endpoint.rejected_http_status if error is Error.L2B_REJECTED else error.http_status, error


def _responses(traits: Traits) -> Iterator[tuple[str, Json]]:
    bodies, problems = traits.bodies, defaultdict[int, dict[str, Error | Failure]](dict)
    for status, error in sorted(traits.refusals, key=lambda refusal: ORDER[refusal[1]]):
        problems[status][error.code] = error
    for failure, status in bodies.failures.items() if bodies else ():
        problems[status][failure.code] = failure
    successes = bodies.successes if bodies else {200: {}}
    for status in sorted({*successes, *problems}):
        response = _response(traits, status, successes.get(status), problems[status])
        yield str(status), response | {"headers": _headers(traits, status)}
    if traits.is_forwarded:
        yield "default", {"description": OWN_ANSWER, "headers": _headers(traits, 0)}


def _response(
    traits: Traits, status: int, success: Json | None, problems: dict[str, Error | Failure]
) -> Json:
    # An API whose bodies are not described may give any status a body of its own.
    content: Json = {} if traits.bodies else {kind: {} for kind in MEDIA_TYPES[traits.format]}
    shapes, sentences = [success] if success else [], []
    if success is not None:
        sentences.append(f"{HTTPStatus(status).phrase}." if success else OWN_ANSWER)
    if problems:
        listed = ", ".join(f"`{code}` ({problem.status})" for code, problem in problems.items())
        sentences.append(f"{listed}." if success is None else f"It may also be a failure: {listed}.")
    if traits.error_types and any(isinstance(each, Error) for each in problems.values()):
        content |= {kind: {} for kind in traits.error_types}
    if any(isinstance(each, Failure) or not traits.error_types for each in problems.values()):
        codes = {"type": "object", "properties": {"code": {"type": "string", "enum": list(problems)}}}
        shapes.append({"allOf": [reference("schemas", "Error"), codes]})
    if shapes:
        shapes += [{"description": OWN_ANSWER}] if JSON in content else []
        content[JSON] = {"schema": {"anyOf": shapes} if shapes[1:] else shapes[0]}
    return {"description": " ".join(sentences), "content": content}


def _headers(traits: Traits, status: int) -> Json:
    names = [HEADER_OF_STATUS[status]] if status in HEADER_OF_STATUS else []
    errors = {error for _, error in traits.refusals}
    if status != 401:
        names += ["RateLimit", "RateLimit-Policy", "X-Request-Id"]
        if traits.has_ratio:
            names += RATIO_HEADERS
        if Error.IDEMPOTENCY_KEY_REUSED in errors:
            names.append("Idempotent-Replayed")
    if status in traits.blocked_statuses:
        names += BLOCKING_HEADERS
    if Error.L2B_REJECTED in errors and status == 200:
        names.append("Age")
    if traits.reuses and status < 300:  # the default's too, since an API may answer a search with 201
        names += ["Age", "Cache-Status"]
    if (status, Error.L2B_REJECTED) in traits.refusals:
        names.append("Retry-After")
    return {name: reference("headers", name) for name in names}
