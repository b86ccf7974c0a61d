"""Every way L2B says no, and the one body it says it in."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache

import orjson
from django.http import HttpRequest, HttpResponse
from django.utils.module_loading import import_string

from ratelimits.conf import conf
from ratelimits.core import compat


class Error(Enum):
    """The `code` that REST clients read, the HTTP status, and the `status` that Atlas-style clients read."""

    INVALID_REQUEST = "invalid_request", 400, 901
    IDEMPOTENCY_KEY_REQUIRED = "idempotency_key_required", 400, 901
    IDEMPOTENCY_KEY_INVALID = "idempotency_key_invalid", 400, 901
    INVALID_API_KEY = "invalid_api_key", 401, 900
    INVALID_SIGNATURE = "invalid_signature", 401, 900
    SCOPE_DENIED = "scope_denied", 403, 902
    IP_DENIED = "ip_denied", 403, 902
    CLIENT_SUSPENDED = "client_suspended", 403, 902
    LIVE_NOT_APPROVED = "live_not_approved", 403, 902
    NOT_FOUND = "not_found", 404, 901
    METHOD_NOT_ALLOWED = "method_not_allowed", 405, 901
    IDEMPOTENCY_KEY_REUSED = "idempotency_key_reused", 409, 901
    IDEMPOTENCY_IN_PROGRESS = "idempotency_in_progress", 409, 901
    IDEMPOTENCY_OUTCOME_UNKNOWN = "idempotency_outcome_unknown", 409, 901
    REQUEST_TOO_LARGE = "request_too_large", 413, 901
    UNSUPPORTED_MEDIA_TYPE = "unsupported_media_type", 415, 901
    API_RATE_LIMITED = "api_rate_limited", 429, 429
    API_QUOTA_EXCEEDED = "api_quota_exceeded", 429, 429
    LOOK_TO_BOOK_EXCEEDED = "look_to_book_exceeded", 429, 429
    L2B_REJECTED = "l2b_rejected", 429, 907
    UPSTREAM_UNREACHABLE = "upstream_unreachable", 502, 9999
    SERVICE_UNAVAILABLE = "service_unavailable", 503, 9999
    UPSTREAM_TIMEOUT = "upstream_timeout", 504, 9999

    def __init__(self, code: str, http_status: int, status: int) -> None:
        self.code = code
        self.http_status = http_status
        self.status = status


class Refusal(Exception):
    """L2B's own answer to a request. The message names the cause and what to do."""

    def __init__(
        self,
        error: Error,
        message: str,
        *,
        retry_after: int | None = None,
        http_status: int | None = None,
        allow: Sequence[str] = (),
    ) -> None:
        self.error = error
        self.message = message
        self.retry_after = retry_after
        self.allow = allow
        self.http_status = http_status or error.http_status

    def response(self, request: HttpRequest) -> HttpResponse:
        return self.with_headers(_renderer(conf.error_renderer)(request, self))

    def with_headers(self, response: HttpResponse) -> HttpResponse:
        if self.retry_after is not None:
            response["Retry-After"] = self.retry_after
        if self.allow:
            response["Allow"] = ", ".join(self.allow)
        if self.http_status == 401:
            response["WWW-Authenticate"] = "Bearer"
        # Otherwise Django logs a warning for each refusal, and a partner's storm fills the log.
        compat.set_logged(response)
        # The gate must be able to tell L2B's own answer from a handler's. A traceback would hold its locals.
        response.l2b_refusal = self.with_traceback(None)  # type: ignore[attr-defined]
        return response


class NotSent(Refusal):
    """Raised by a handler that provably did nothing, unlike one that failed halfway."""


def unexpected_failure() -> Refusal:
    message = (
        "L2B failed unexpectedly, and may have acted on the request: check before repeating an order or "
        "a payment. Give the operator this response's X-Request-Id."
    )
    return Refusal(Error.SERVICE_UNAVAILABLE, message, http_status=500)


def render_json(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    body = {"code": refusal.error.code, "status": refusal.error.status, "msg": refusal.message}
    return HttpResponse(orjson.dumps(body), status=refusal.http_status, content_type="application/json")


@cache
def _renderer(path: str) -> Callable[[HttpRequest, Refusal], HttpResponse]:
    renderer: Callable[[HttpRequest, Refusal], HttpResponse] = import_string(path)
    return renderer
