"""What a response says: whether the call succeeded, its carrier and its tokens. Like facts, it is pure."""

import marshal
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from l2b.formats.documents import as_text
from l2b.formats.messages import Reply, Request
from l2b.formats.responses import ResponseBody, body_of, inflated_size
from l2b.gate import sales
from l2b.gate.carriers import Codes
from l2b.gate.endpoints import Endpoint
from l2b.gate.values import Admitted, Call, Facts, Findings, Subject

LONGEST_LOGIN_SECONDS = 31 * 24 * 3600
LARGEST_EMPTY_RESULT = 4096  # bytes


@dataclass(slots=True)
class Asked:
    """What was known before the response."""

    endpoint: Endpoint
    request: Request
    facts: Facts
    subject: Subject
    is_sandbox: bool
    tokens_of: Collection[str] | None  # the carriers whose tokens are wanted, or None for all

    @classmethod
    def of(cls, call: Call, admitted: Admitted) -> "Asked":
        endpoint, is_sandbox = call.endpoint, call.caller.is_sandbox
        # A search returns hundreds, and only those of a watched carrier can change an answer.
        is_sparing = endpoint.is_search and not is_sandbox
        watched = (admitted.watched_carriers or b"").decode().split() if is_sparing else None
        return cls(endpoint, call.request, admitted.facts, admitted.subject, is_sandbox, watched)

    @property
    def wants_tokens(self) -> bool:
        return self.tokens_of is None or bool(self.tokens_of)


def needs_body(asked: Asked) -> bool:
    endpoint, subject = asked.endpoint, asked.subject
    return bool(
        endpoint.success
        or endpoint.commits
        or endpoint.login
        or (endpoint.response_carrier and (subject.is_in_doubt or endpoint.counts_looks))
        or endpoint.search_id
        or endpoint.reuses
        or endpoint.observes
        or (endpoint.learn and asked.wants_tokens)
        or (endpoint.keeps_results and (subject.is_watched or asked.is_sandbox))
    )


def read(asked: Asked, reply: Reply) -> Findings:
    endpoint, is_2xx = asked.endpoint, 200 <= reply.status < 300
    body = body_of(reply, endpoint.format, endpoint.decoders[asked.wants_tokens])
    verdict = body.verdict(endpoint.success) if is_2xx and endpoint.success else is_2xx
    # A partner can ask for a reply that L2B cannot read, or for a 304, so both count.
    succeeded = verdict is not False or reply.status == 304
    # A failure may only repeat a code that the partner made up.
    codes = Codes(asked.is_sandbox, may_join=endpoint.learns_carriers and bool(verdict))
    carrier, tokens, sale, login = _carrier(asked, body, codes), None, None, None
    if succeeded and endpoint.learn and asked.wants_tokens:
        tokens = _tokens(asked, body.find_all(endpoint.learn), carrier or _only_carrier(asked), codes)
    if endpoint.commits:
        sale = sales.read(endpoint, asked.request, asked.facts, reply, body, verdict)
    if succeeded and endpoint.login and (token := as_text(body.find(endpoint.login))):
        login = token, _login_seconds(endpoint, body)
    found = Findings(succeeded, bool(verdict), carrier, tokens, sale, login, codes.unknown, codes.new)
    if asked.facts.sought and succeeded:
        found.offered = _offered(endpoint, reply, body, codes)
        if endpoint.search_id and body.essentials is not None:
            found.search_id = as_text(endpoint.search_id.search({"response": body.essentials}))
        found.is_readable = body.essentials is not None
        if endpoint.price and found.is_readable:
            found.price = _price(body.find_all(endpoint.price), reply, found)
    return found


def of_status(asked: Asked, reply: Reply) -> Findings:
    """For a reply whose body says nothing that the gate needs."""
    found = Findings(200 <= reply.status < 300 or reply.status == 304)
    if asked.facts.sought:
        codes = Codes(asked.is_sandbox, may_join=asked.endpoint.learns_carriers and found.succeeded)
        found.offered = codes.all_known([reply.carriers])
        found.unknown_carriers, found.new_carriers = codes.unknown, codes.new
    return found


def of_replay(asked: Asked, reply: Reply) -> Findings:
    carrier = _carrier(asked, body_of(reply, asked.endpoint.format), Codes(asked.is_sandbox))
    return Findings(succeeded=False, carrier=carrier)


def _carrier(asked: Asked, body: ResponseBody, codes: Codes) -> str:
    endpoint = asked.endpoint
    if endpoint.counts_looks:
        return ""
    # What was sold is the upstream's to say. Only a payment may go by its order's token.
    goes_by_token = not endpoint.action and any(token for token, _, _ in asked.facts.clues)
    if endpoint.response_carrier and (asked.subject.is_in_doubt or (endpoint.commits and not goes_by_token)):
        return codes.known(body.find(endpoint.response_carrier))
    return ""


def _only_carrier(asked: Asked) -> str:
    """Whose a token is, if the response does not say."""
    if sought := asked.facts.sought:
        return min(sought.named) if len(sought.named) == 1 else ""
    return asked.subject.carrier


def _offered(endpoint: Endpoint, reply: Reply, body: ResponseBody, codes: Codes) -> frozenset[str] | None:
    if reply.carriers is not None or endpoint.response_carrier is None:
        return codes.all_known([reply.carriers])
    return None if body.essentials is None else codes.all_known(body.find_all(endpoint.response_carrier))


def _price(prices: list[Any], reply: Reply, found: Findings) -> int | None:
    """None where the expression seems wrong, as nothing would ever appear to change by it."""
    is_empty = not (prices or found.offered) and inflated_size(reply) <= LARGEST_EMPTY_RESULT
    # From version 3 on, equal values may be written differently.
    return zlib.crc32(marshal.dumps(prices, 2)) if is_empty or _has_a_value(prices) else None


def _has_a_value(found: Any) -> bool:
    if type(found) is list or type(found) is dict:
        return any(map(_has_a_value, found.values() if type(found) is dict else found))
    return found is not None


def _tokens(asked: Asked, found: list[Any], default_carrier: str, codes: Codes) -> dict[str, str]:
    tokens = {}
    for item in found:
        token, code = (item.get("token"), item.get("carrier")) if isinstance(item, dict) else (item, None)
        if token := as_text(token):
            carrier = codes.known(code) if code else default_carrier
            if carrier and (asked.tokens_of is None or carrier in asked.tokens_of):
                tokens[token] = carrier
    return tokens


def _login_seconds(endpoint: Endpoint, body: ResponseBody) -> float:
    stated = as_text(body.find(endpoint.login_seconds)) if endpoint.login_seconds else ""
    return min(float(stated), LONGEST_LOGIN_SECONDS) if stated.isdecimal() else endpoint.token_seconds
