"""What the gate needs to know about an endpoint, whether a gateway route or a project's own view."""

import hashlib
import zlib
from collections.abc import Callable, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from l2b.expressions import Expression, compile_expression
from l2b.formats.messages import Request, header_key
from l2b.formats.pruning import decoder_for
from l2b.gate.readings import Reader
from l2b.models import actions
from l2b.models.route_settings import RouteSettings, reuse_problem
from l2b.policy import Action
from l2b.policy.lifetimes import Terms
from l2b.reuse.fingerprints import Sameness
from l2b.reuse.names import Naming
from ratelimits.auth.callers import Caller
from ratelimits.limits.meters import Meter

# `search` may be the expression itself, as in a configuration file.
DEFAULTS = {
    field.name: field.get_default() for field in RouteSettings._meta.fields if field.name != "search_when"
}
DEFAULT_TIMEOUT_SECONDS = 130
# How long past its timeout a call may still be settling, before its outcome counts as unknown.
GRACE_SECONDS = 30
CHOICES = {
    "idempotency": tuple(RouteSettings.Idempotency.values),
    "reuse": tuple(RouteSettings.Reuse.values),
    "format": tuple(RouteSettings.Format.values),
}


class Endpoint:
    """`RouteSettings`, ready to use."""

    # Only a marked view changes these.
    handles_sandbox = handles_live = True
    fallback: Callable[..., Any] | None = None
    client: Callable[[Any], Any] | None = None
    skips_in: Sequence[str] = ()  # the environments in which a search can leave a carrier out
    # Only a route changes these.
    identity = "view"  # or its upstream's
    version = ""  # new whenever it or its upstream is written to
    learns_carriers = False
    when: Expression | None = None
    method_overrides: Sequence[str] = ()
    summary = ""

    def __init__(self, *, timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS, **given: Any) -> None:
        settings = _checked(given)

        def compiled(source: Any) -> Expression | None:
            return compile_expression(source, settings.format) if source and isinstance(source, str) else None

        self.format: str = settings.format
        self.scope: str = settings.scope
        self.action = str(settings.action or (Action.SEARCH if settings.search else ""))
        self.counts_looks = self.action == Action.SEARCH  # on many carriers at once
        self.is_search = bool(settings.search)
        self.search_when = compiled(settings.search)
        self.market = compiled(settings.market)
        self.departure = compiled(settings.departure)
        self.search_id = compiled(settings.search_id)
        self.is_charged, self.has_own_bucket = True, not settings.metered
        self.credential = compiled(settings.credential)
        self.login = compiled(settings.login)
        self.login_seconds = compiled(settings.login_seconds)
        self.success = compiled(settings.success)
        self.carrier = compiled(settings.carrier)
        self.token = compiled(settings.token)
        self.response_carrier = compiled(settings.response_carrier)
        self.learn = compiled(settings.learn)
        self.order = compiled(settings.order)
        self.add_on = compiled(settings.add_on)
        self.travellers = compiled(settings.travellers)
        self.booking = compiled(settings.booking)
        self.booking_when = compiled(settings.booking_when)
        self.already_booked = compiled(settings.already_booked)
        self.unknown_outcome = compiled(settings.unknown_outcome)
        self.cancellation = compiled(settings.cancellation)
        self.cancellation_when = compiled(settings.cancellation_when)
        self.token_seconds: int = settings.token_seconds
        self._ignore_fields = frozenset(settings.ignore_fields)
        self.degraded_seconds: int = settings.degraded_seconds
        self.is_single_use: bool = settings.single_use
        self.reuses = settings.reuse == "on" and not settings.single_use
        self.observes = settings.reuse == "observe" and not settings.single_use
        self.price = compiled(settings.price) if self.reuses or self.observes else None
        self.reuse_terms = Terms(settings.reuse_seconds, settings.stale_percent / 100, bool(settings.price))
        self.kept_seconds = max(
            self.degraded_seconds, self.reuse_terms.remembered if settings.reuse != "off" else 0
        )
        self._settings = settings
        self.rejected_http_status: int = settings.rejected_http_status
        self.honours_key = settings.idempotency != "off"
        self.requires_key = settings.idempotency == "required"
        self.answer_seconds = timeout_seconds + GRACE_SECONDS

        on_both = [self.order, self.add_on, self.travellers, self.booking, self.booking_when]
        on_both += self.cancellation, self.cancellation_when
        on_response = self.success, self.response_carrier, self.learn, self.unknown_outcome, self.login
        self.reader = Reader(
            self.format,
            [
                self.search_when,
                self.carrier,
                self.token,
                self.market,
                self.departure,
                self.search_id,
                *on_both,
            ],
        )
        self.credentials = [self.credential] if self.credential else []
        self.reads_response = (
            any(on_response)
            or bool(settings.price)
            or any(each and each.reads("response") for each in [*on_both, self.search_id])
        )
        # Such a call is never controlled, and its response is never kept.
        self.commits = self.action == Action.ORDER or bool(self.order or self.booking or self.cancellation)
        self.is_vital = self.commits or self.has_own_bucket  # so searches must not crowd it out
        self.keeps_results = bool(self.action and self.degraded_seconds) and not (
            self.commits or self.requires_key or self.login or settings.single_use
        )

    def meter_of(self, caller: Caller, request: Request) -> Meter:
        return (
            caller.meter.unmetered(request.route + self.operation_id) if self.has_own_bucket else caller.meter
        )

    @cached_property
    def operation_id(self) -> str:
        """What tells it from the others on its URL."""
        return f"#{zlib.crc32(self.when.source.encode()):08x}" if self.when else ""

    @cached_property
    def decoders(self) -> dict[bool, Callable[[bytes], Any]]:
        """Of its responses' JSON, by whether their tokens are wanted."""
        on_payments = self.already_booked, self.unknown_outcome
        usual = [
            self.success,
            self.response_carrier,
            self.price,
            self.login,
            self.login_seconds,
            *on_payments,
        ]
        return {
            learns: decoder_for([*usual, self.learn if learns else None], self.search_id)
            for learns in (False, True)
        }

    @cached_property
    def sameness(self) -> Sameness:
        headers = [*self.reader.headers, *(self.when.fields_of("headers") if self.when else ())]
        return Sameness(self.format, self._ignore_fields, tuple(sorted(set(map(header_key, headers)))))

    @cached_property
    def naming(self) -> Naming:
        """Any change to the settings gives every result a new name."""
        version = hashlib.sha256(f"{self._settings} {self.operation_id} {self.version}".encode())
        identity = "host" if self.identity == "view" and (self.client or self.credentials) else self.identity
        ignored, credentials = self._settings.ignore_headers, self.credential_reader.headers
        return Naming(self.sameness, version.hexdigest()[:24], ignored, credentials, identity)

    @property
    def shares_account(self) -> bool:
        """All partners are one account to its upstream."""
        return self.identity == "header"

    @cached_property
    def credential_reader(self) -> Reader:
        return Reader(self.format, self.credentials, checks_body=False)

    @cached_property
    def uncharged(self) -> "Endpoint":
        """For OPTIONS and methods that the view lacks: it admits the same callers, and counts nothing."""
        endpoint = Endpoint(scope=self.scope, format=self.format)
        endpoint.is_charged, endpoint.credentials = False, self.credentials
        endpoint.handles_sandbox, endpoint.client = self.handles_sandbox, self.client
        return endpoint


class SharedEndpoint(Endpoint):
    """Several operations on one URL. It stands for them until the request has been read."""

    def __init__(self, operations: Sequence[Endpoint]) -> None:
        super().__init__(format=operations[0].format)
        self.operations = operations
        self.reader = Reader(self.format, [each.when for each in operations])
        sources = {each.credential.source: each.credential for each in operations if each.credential}
        self.credentials = list(sources.values())
        self.is_vital = any(each.is_vital or each.honours_key for each in operations)


def _checked(given: dict[str, Any]) -> SimpleNamespace:
    """Nothing else checks the arguments of `protect`."""
    if unknown := sorted(given.keys() - DEFAULTS):
        raise TypeError(f"There is no setting {unknown[0]!r}. The settings are {', '.join(DEFAULTS)}.")
    settings = DEFAULTS | given
    for name, choices in CHOICES.items():
        if settings[name] not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {settings[name]!r}.")
    if settings["action"] and not actions.NAME.match(settings["action"]):
        raise ValueError(f"action cannot be {settings['action']!r}. {actions.validate_action.message}")
    if settings["login"] and settings["idempotency"] != "off":
        raise ValueError("idempotency would store the login's token.")
    # A set's order differs from one process to the next.
    settings |= {name: sorted(settings[name]) for name in ("ignore_fields", "ignore_headers")}
    checked = SimpleNamespace(**settings)
    if problem := reuse_problem(checked):
        raise ValueError(problem)
    if not (checked.reuse_seconds >= 1 and 0 <= checked.stale_percent <= 100):
        raise ValueError("reuse_seconds must be at least 1, and stale_percent from 0 to 100.")
    return checked
