"""An operation's entry: its bodies from its view, and its headers and errors from its gate settings."""

from collections import defaultdict
from http import HTTPStatus
from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter

from l2b.gate.endpoints import Endpoint
from l2b.sandbox.failures import Failure
from l2b.sandbox.schema.components import Json, reference
from ratelimits.errors import Error

JSON = "application/json"
RATIO_HEADERS = ("x-l2b-state", "x-l2b-current", "x-l2b-limit", "x-l2b-window-minutes")
HEADER_OF_STATUS = {
    401: "WWW-Authenticate",
    405: "Allow",
    409: "Retry-After",
    429: "Retry-After",
    503: "Retry-After",
}
IDEMPOTENCY_KEY = (
    "Any text that is unique to this action. For 72 hours a retry with the same key gets the first answer, "
    "even a failure, and nothing is done twice."
)

Problem = Error | Failure


class OperationSchema(AutoSchema):
    view: Any

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self.endpoint = endpoint

    def get_operation(self, *arguments: Any, **options: Any) -> Any:
        operation: Any = super().get_operation(*arguments, **options)
        if "requestBody" in operation:
            operation["requestBody"]["required"] = True
        self._add_errors(operation["responses"])
        for status, response in operation["responses"].items():
            response["headers"] = {name: reference("headers", name) for name in self._headers(int(status))}
        return operation

    def get_operation_id(self) -> str:
        name = type(self.view).__name__
        return name[0].lower() + name[1:]

    def get_summary(self) -> str:
        return str(self.view.__doc__)

    @property
    def _spends_quota(self) -> bool:
        return self.endpoint.is_charged and not self.endpoint.has_own_bucket

    def get_description(self) -> str:  # type: ignore[override]
        endpoint = self.endpoint
        facts = {
            f"Needs the scope `{endpoint.scope}`.": endpoint.scope,
            f"Counts in the ratio of the action `{endpoint.action}`.": endpoint.action,
            "Spends search allowance.": self._spends_allowance,
            "Spends the key's bucket and quota.": self._spends_quota,
            "Spends no quota, and has a bucket of its own.": endpoint.has_own_bucket,
        }
        return " ".join(fact for fact, holds in facts.items() if holds)

    def get_tags(self) -> list[str]:
        return [self.view.group]

    def get_auth(self) -> list[Json]:
        return []  # the document's own applies

    def get_request_serializer(self) -> Any:
        return self.view.takes

    def get_response_serializers(self) -> Any:
        return dict.fromkeys(self.view.succeeds_with, self.view.gives)

    def get_override_parameters(self) -> list[Any]:
        parameters: list[Any] = [self.view.takes_query] if self.view.takes_query else []
        if self.endpoint.honours_key:
            shape = {"type": "string", "minLength": 1, "maxLength": 128}
            required = self.endpoint.requires_key
            parameters.append(OpenApiParameter("Idempotency-Key", shape, "header", required, IDEMPOTENCY_KEY))
        return parameters

    def map_parsers(self) -> list[Any]:
        return [JSON]

    @property
    def _spends_allowance(self) -> bool:
        return self.endpoint.is_search and self.method == "POST"

    @property
    def _may_be_controlled(self) -> bool:
        return bool(self.endpoint.action) and not self.endpoint.commits

    def _errors(self) -> list[Error]:
        endpoint = self.endpoint
        only_if = {
            error: endpoint.honours_key for error in Error if error.code.startswith("idempotency_")
        } | {
            Error.IDEMPOTENCY_KEY_REQUIRED: endpoint.requires_key,
            Error.API_QUOTA_EXCEEDED: self._spends_quota,
            Error.LOOK_TO_BOOK_EXCEEDED: self._spends_allowance,
            Error.L2B_REJECTED: self._may_be_controlled,
        }
        return [error for error in Error if only_if.get(error, True)]

    def _add_errors(self, responses: Json) -> None:
        view, by_status = self.view, defaultdict[int, dict[str, Problem]](dict)
        for error in self._errors():
            is_rejection = error is Error.L2B_REJECTED
            by_status[self.endpoint.rejected_http_status if is_rejection else error.http_status][
                error.code
            ] = error
        for failure in (Failure.INVALID_REQUEST, *view.fails_with):
            by_status[200 if view.fails_under_200 else failure.http_status][failure.code] = failure

        for status in view.succeeds_with:
            responses[str(status)]["description"] = f"{HTTPStatus(status).phrase}."
        for status, problems in sorted(by_status.items()):
            listed = ", ".join(f"`{code}` ({problem.status})" for code, problem in problems.items())
            codes = {"type": "object", "properties": {"code": {"type": "string", "enum": list(problems)}}}
            schema = {"allOf": [reference("schemas", "Error"), codes]}
            if success := responses.get(str(status)):
                success["description"] = f"Success if `status` is 0. Otherwise {listed}."
                success["content"][JSON]["schema"] = {"oneOf": [success["content"][JSON]["schema"], schema]}
            else:
                responses[str(status)] = {"description": f"{listed}.", "content": {JSON: {"schema": schema}}}

    def _headers(self, status: int) -> list[str]:
        names = [HEADER_OF_STATUS[status]] if status in HEADER_OF_STATUS else []
        if status == 401:
            return names
        names += ["RateLimit", "RateLimit-Policy", "X-Request-Id"]
        if self.endpoint.action:
            names += RATIO_HEADERS
        if self.endpoint.honours_key:
            names.append("Idempotent-Replayed")
        if self._may_be_controlled and status == 200:
            names.append("Age")
        if self._may_be_controlled and status == self.endpoint.rejected_http_status:
            names.append("Retry-After")
        return names
