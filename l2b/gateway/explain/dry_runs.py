"""A saved call's way through the gate's pure stages, in the order of `stages.answer`."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from l2b.conf import conf
from l2b.formats.messages import Reply, Request
from l2b.formats.requests import RequestBody, too_large
from l2b.gate import carriers, claims, facts, findings, operations
from l2b.gate.admit import BAD_BODIES, UNREAD
from l2b.gate.endpoints import Endpoint, SharedEndpoint
from l2b.gate.identify import credentials_in
from l2b.gate.values import Call, Facts, Findings, Subject
from l2b.gateway.explain.messages import SavedRequest
from l2b.gateway.partner import meta_of
from l2b.gateway.routing import Match
from ratelimits.auth import keyring
from ratelimits.errors import Error, Refusal

# Only a decision from Redis makes the gate ask who is calling, and a dry run has none.
NO_ONE: Any = None


@dataclass
class DryRun:
    """As far as the call got."""

    match: Match
    request: Request
    body: RequestBody
    reply: Reply | None
    endpoint: Endpoint  # the operation, once it is chosen
    has_usual_key: bool
    credentials: list[str] = field(default_factory=list)
    facts: Facts = field(default_factory=lambda: UNREAD)
    subject: Subject = field(default_factory=Subject)
    idempotency_key: str = ""
    findings: Findings | None = None
    refusal: Refusal | None = None
    is_charged: bool = False


def dry_run(match: Match, saved: SavedRequest, reply: Reply | None) -> DryRun:
    """As a call with a good live key, within its limits, whose tokens L2B does not remember."""
    meta = meta_of({"query_string": saved.query.encode(), "headers": saved.headers})
    path, body = saved.raw_path, RequestBody(saved.body, meta)
    request = Request(saved.method, unquote(path), path, match.route, match.parameters, meta)
    has_usual_key = bool(keyring.secrets_in(meta)) or keyring.is_signed(meta)
    run = DryRun(match, request, body, reply, match.endpoint, has_usual_key)
    try:
        _identify(run)
    except Refusal as refusal:
        # The gate looks there only for want of another key, and then has nobody to charge.
        if not has_usual_key:
            run.refusal = refusal
            return run
    try:
        _admit(run)
    except Refusal as refusal:
        run.refusal, run.is_charged = refusal, refusal.error in (*BAD_BODIES, Error.NOT_FOUND)
        return run
    run.is_charged = True
    if reply:
        asked = findings.Asked(run.endpoint, request, run.facts, run.subject, False, tokens_of=None)
        run.findings = findings.read(asked, reply)
    return run


def _identify(run: DryRun) -> None:
    if run.endpoint.credential_reader.reads_body:
        _check_size(run.body)
    run.credentials = credentials_in(run.request, run.endpoint, run.body)


def _admit(run: DryRun) -> None:
    request, body = run.request, run.body
    _check_size(body)
    if isinstance(run.endpoint, SharedEndpoint):
        run.endpoint = operations.fitting(run.endpoint, request, body)
    run.facts = facts.read(run.endpoint, request, body, is_sandbox=False)
    if run.endpoint.honours_key:
        run.idempotency_key = claims.key_of(request.meta, required=run.endpoint.requires_key)
    call = Call(request, run.endpoint, caller=NO_ONE, nonce=None, meter=NO_ONE, started=0)
    run.subject = carriers.follow(call, run.facts, replies={})


def _check_size(body: RequestBody) -> None:
    if len(body.raw) > conf.max_request_bytes:
        raise too_large()
