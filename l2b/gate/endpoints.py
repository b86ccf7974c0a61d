"""What the gate needs to know about an endpoint, whether a gateway route or a project's own view."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError

from l2b.expressions import Expression, check_roots
from l2b.formats.spelling import Spelling
from l2b.formats.spelling import fold
from l2b.policy import Action

DEFAULT_TOKEN_SECONDS = 6 * 3600
DEFAULT_DEGRADED_SECONDS = 1800
DEFAULT_TIMEOUT_SECONDS = 130
# How long past its timeout a call may still be settling, before its outcome counts as unknown.
GRACE_SECONDS = 30
REQUEST_FACTS = ("body", "query", "path")
IDEMPOTENCY_MODES = ("off", "optional", "required")


class Endpoint:
    """The arguments are a route's settings. Expressions are JMESPath."""

    # Only a project's own view, marked with `protect`, changes these.
    handles_sandbox = True
    fallback: Callable[..., Any] | None = None
    client: Callable[[Any], Any] | None = None
    # Only a route changes this: all partners are one account to its upstream.
    shares_account = False

    def __init__(
        self,
        *,
        scope: str = "",
        action: str = "",
        search: bool | str = False,
        metered: bool = True,
        success: str = "",
        carrier: str = "",
        token: str = "",
        response_carrier: str = "",
        learn: str = "",
        token_seconds: int = DEFAULT_TOKEN_SECONDS,
        booking: str = "",
        already_booked: str = "",
        unknown_outcome: str = "",
        cancellation: str = "",
        ignore_fields: Sequence[str] = (),
        degraded_seconds: int = DEFAULT_DEGRADED_SECONDS,
        rejected_http_status: int = 429,
        idempotency: str = "off",
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> None:
        if idempotency not in IDEMPOTENCY_MODES:
            raise ValueError(f"idempotency must be one of {IDEMPOTENCY_MODES}, not {idempotency!r}.")
        search_when = search if isinstance(search, str) else ""
        self.scope = scope
        self.action = Action(action).value if action else ""
        self.is_search = bool(search)
        self.search_when = _compile(search_when)
        self.metered = metered
        self.success = _compile(success)
        self.carrier = _compile(carrier)
        self.token = _compile(token)
        self.response_carrier = _compile(response_carrier)
        self.learn = _compile(learn)
        self.token_seconds = token_seconds
        self.booking = _compile(booking)
        self.already_booked = _compile(already_booked)
        self.unknown_outcome = _compile(unknown_outcome)
        self.cancellation = _compile(cancellation)
        self.ignore_fields = frozenset(ignore_fields)
        self.degraded_seconds = degraded_seconds
        self.rejected_http_status = rejected_http_status
        self.idempotency = idempotency
        self.timeout_seconds = timeout_seconds
        self.honours_key = idempotency != "off"
        self.requires_key = idempotency == "required"
        self.answer_seconds = timeout_seconds + GRACE_SECONDS

        on_request = list(
            filter(None, [self.search_when, self.carrier, self.token, self.booking, self.cancellation])
        )
        names = {name for expression in on_request for name in expression.names}
        self.reads_body = "body" in names
        self.reads_query = "query" in names
        # Where the facts may also come from elsewhere, a call without a body still has them.
        self.needs_body = names.isdisjoint(["query", "path"]) and any(
            "body" in expression.names and "response" not in expression.names for expression in on_request
        )
        self.spelling = Spelling(names - {"body"})
        self.body_fields = {fold(name): name for expression in on_request for name in expression.body_fields}
        self.learns_tokens = bool(response_carrier or learn)
        self.reads_response = bool(success or self.learns_tokens or unknown_outcome or "response" in names)
        # Such a call is never controlled, and its response is never kept.
        self.commits = action == Action.ORDER or bool(booking or cancellation)
        self.keeps_results = bool(action and degraded_seconds) and not (self.commits or self.requires_key)

    @cached_property
    def uncharged(self) -> "Endpoint":
        """For OPTIONS and methods that the view lacks: it admits the same callers, and counts nothing."""
        endpoint = Endpoint(scope=self.scope, metered=False)
        endpoint.handles_sandbox, endpoint.client = self.handles_sandbox, self.client
        return endpoint


def check_request_expressions(sources: Mapping[str, Any]) -> None:
    """One that forgets `body.` would find nothing, and so switch control off without a word."""
    for name in ("search_when", "carrier", "token", "booking", "cancellation"):
        offered = REQUEST_FACTS + (("response",) if name in ("booking", "cancellation") else ())
        try:
            if isinstance(sources.get(name), str) and sources[name]:
                check_roots(sources[name], offered)
        except ValidationError as error:
            raise ValidationError({name: error}) from None


def _compile(source: str) -> Expression | None:
    return Expression(source) if source else None
