"""What the gate needs to know about an endpoint, whether a gateway route or a project's own view."""

from collections.abc import Sequence

from l2b.expressions import Expression, compile_expression, mentions
from l2b.policy import Action

DEFAULT_TOKEN_SECONDS = 6 * 3600
DEFAULT_DEGRADED_SECONDS = 1800
DEFAULT_TIMEOUT_SECONDS = 130


class Endpoint:
    """The arguments are a route's settings. Expressions are JMESPath."""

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
        cancellation: str = "",
        ignore_fields: Sequence[str] = (),
        degraded_seconds: int = DEFAULT_DEGRADED_SECONDS,
        rejected_http_status: int = 429,
        idempotency: str = "off",
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> None:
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
        self.cancellation = _compile(cancellation)
        self.ignore_fields = frozenset(ignore_fields)
        self.degraded_seconds = degraded_seconds
        self.rejected_http_status = rejected_http_status
        self.idempotency = idempotency
        self.timeout_seconds = timeout_seconds

        on_request = [source for source in (search_when, carrier, token, booking, cancellation) if source]
        self.reads_body = any(mentions(source, "body") for source in on_request)
        self.reads_query = any(mentions(source, "query") for source in on_request)
        # Such a call is never controlled, and its response is never kept.
        self.commits = action == Action.ORDER or bool(booking or cancellation)


def _compile(source: str) -> Expression | None:
    return compile_expression(source) if source else None
