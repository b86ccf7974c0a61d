"""What a partner is told of an operation. A description is CommonMark, in which ops' text must stay text."""

import re
from collections.abc import Sequence

from l2b.gateway.paths import WILDCARD
from l2b.schema.operations import ANY_METHOD, Operation

OWN_BODY = "As the API's own documentation describes it."


def summary(operation: Operation) -> str:
    endpoint = operation.endpoint
    guesses = {
        "Log in": endpoint.login,
        "Search": operation.spends_allowance,
        "Poll a search": operation.is_poll,
        "Cancel": endpoint.cancellation,
        "Order": endpoint.order,
        "Book": endpoint.booking,
        endpoint.action.replace("_", " ").capitalize(): endpoint.action,
        "Any other request": operation.is_shared and not endpoint.when,
    }
    return operation.summary or next((guess for guess, fits in guesses.items() if fits), "Call the API")


def description(operation: Operation) -> str:
    endpoint, unless = operation.endpoint, ", unless it only polls" if operation.endpoint.search_when else ""
    facts = {
        "Speaks XML, plain or in SOAP." if endpoint.format == "xml" else "Speaks JSON.": True,
        "Shares its URL with other operations: the request says which is meant.": operation.is_shared,
        "Takes any method that has no entry of its own.": operation.method == ANY_METHOD,
        "`*` stands for any path that has no entry of its own.": operation.path.endswith(f"/{WILDCARD}"),
        f"Needs the scope {_code(endpoint.scope)}.": endpoint.scope,
        _counting(operation): operation.has_ratio,
        "May be shed for an airline's contract.": operation.may_be_blocked,
        "May be answered from a recent result, which counts no look.": endpoint.reuses,
        f"Spends search allowance{unless}.": operation.spends_allowance,
        "Spends the key's bucket and quota.": operation.spends_quota,
        "Spends no quota, and has a bucket of its own.": endpoint.has_own_bucket,
        f"{'Needs' if endpoint.requires_key else 'Honours'} an `Idempotency-Key`.": endpoint.honours_key,
        "The key may also go where this API's clients send their credential.": endpoint.credential,
        "The token that it gives stands for the key until it expires.": endpoint.login,
        "Takes this site's own credentials in place of a key.": endpoint.client,
        "Refusals come in this API's own shape.": operation.error_format,
        operation.keys.sentence: True,
    }
    return "\n".join(f"- {fact}" for fact, holds in facts.items() if holds)


def _counting(operation: Operation) -> str:
    if operation.is_poll:
        return "Counts one look on each carrier that its search had not reached before, and is never blocked."
    if operation.endpoint.counts_looks:
        return "Counts one look on each carrier that it reaches, under the action `SEARCH`."
    return f"Counts in the ratio of the action {_code(operation.endpoint.action)}."


def of_shared_url(operations: Sequence[Operation]) -> str:
    return "\n\n".join(f"{_code(summary(each))}\n\n{description(each)}" for each in operations)


def _code(text: str) -> str:
    return "`{}`".format(re.sub(r"[`\s]+", " ", text))
