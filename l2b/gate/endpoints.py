"""What the gate needs to know about an endpoint, whether a gateway route or a project's own view."""

from collections.abc import Callable, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from django.core.exceptions import ValidationError

from l2b.expressions import Expression, check_roots
from l2b.formats.spelling import Spelling, fold
from l2b.models.route_settings import RouteSettings
from l2b.policy import Action

# `search` may be the expression itself, as in a configuration file.
DEFAULTS = {
    field.name: field.get_default() for field in RouteSettings._meta.fields if field.name != "search_when"
}
DEFAULT_TIMEOUT_SECONDS = 130
# How long past its timeout a call may still be settling, before its outcome counts as unknown.
GRACE_SECONDS = 30
REQUEST_FACTS = ("body", "query", "path")
IDEMPOTENCY_MODES = tuple(RouteSettings.Idempotency.values)


class Endpoint:
    """`RouteSettings`, ready to use."""

    # Only a marked view changes these.
    handles_sandbox = handles_live = True
    fallback: Callable[..., Any] | None = None
    client: Callable[[Any], Any] | None = None
    # Only a route changes this: all partners are one account to its upstream.
    shares_account = False

    def __init__(self, *, timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS, **given: Any) -> None:
        if unknown := sorted(given.keys() - DEFAULTS):
            raise TypeError(f"There is no setting {unknown[0]!r}. The settings are {', '.join(DEFAULTS)}.")
        settings = SimpleNamespace(**DEFAULTS | given)
        if (idempotency := settings.idempotency) not in IDEMPOTENCY_MODES:
            raise ValueError(f"idempotency must be one of {IDEMPOTENCY_MODES}, not {idempotency!r}.")
        self.scope: str = settings.scope
        self.action = Action(settings.action).value if settings.action else ""
        self.is_search = bool(settings.search)
        self.search_when = _compile(settings.search if isinstance(settings.search, str) else "")
        self.is_charged, self.has_own_bucket = True, not settings.metered
        self.success = _compile(settings.success)
        self.carrier = _compile(settings.carrier)
        self.token = _compile(settings.token)
        self.response_carrier = _compile(settings.response_carrier)
        self.learn = _compile(settings.learn)
        self.booking = _compile(settings.booking)
        self.already_booked = _compile(settings.already_booked)
        self.unknown_outcome = _compile(settings.unknown_outcome)
        self.cancellation = _compile(settings.cancellation)
        self.token_seconds: int = settings.token_seconds
        self.ignore_fields: frozenset[str] = frozenset(settings.ignore_fields)
        self.degraded_seconds: int = settings.degraded_seconds
        self.rejected_http_status: int = settings.rejected_http_status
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
        self.reads_response = bool(
            self.success or self.response_carrier or self.learn or self.unknown_outcome or "response" in names
        )
        # Such a call is never controlled, and its response is never kept.
        self.commits = self.action == Action.ORDER or bool(self.booking or self.cancellation)
        self.is_vital = self.commits or self.has_own_bucket  # so searches must not crowd it out
        self.keeps_results = bool(self.action and self.degraded_seconds) and not (
            self.commits or self.requires_key
        )

    @cached_property
    def uncharged(self) -> "Endpoint":
        """For OPTIONS and methods that the view lacks: it admits the same callers, and counts nothing."""
        endpoint = Endpoint(scope=self.scope)
        endpoint.is_charged = False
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
