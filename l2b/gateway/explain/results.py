"""What each expression gave."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from l2b.expressions import REQUEST, Expression
from l2b.formats.documents import as_text
from l2b.formats.responses import ResponseBody, body_of
from l2b.gate.endpoints import Endpoint, SharedEndpoint
from l2b.gate.readings import Reading
from l2b.gateway.explain.dry_runs import DryRun
from l2b.gateway.explain.quoting import Quoter
from l2b.models.route_settings import EXPRESSIONS, RESPONSE
from ratelimits.auth.keyring import secrets_in
from ratelimits.errors import Refusal

CONDITIONS = ("when", "success", "add_on", "already_booked", "unknown_outcome")  # and each *_when
NO_RESPONSE, UNREADABLE = "needs the response", "the request cannot be read"


class Result(NamedTuple):
    name: str
    source: str
    value: str


class Results:
    def __init__(self, run: DryRun) -> None:
        self.run, endpoint = run, run.endpoint
        self.ways = self._readings(endpoint)
        self.response = body_of(run.reply, endpoint.format) if run.reply else None
        document = self.response.document if self.response else None
        self.answered = [way | {"response": document} for way in self.ways] if self.response else []
        self.logins = self.response.find_all(endpoint.login) if self.response and endpoint.login else []
        travellers = endpoint.travellers.items if endpoint.travellers else lambda way: []
        self.travellers = [travellers(way) for way in self.answered + self.ways]
        secrets = [secrets_in(run.request.meta), run.credentials, self.logins, self.travellers]
        self.quote = Quoter(_texts_in(secrets))

    def of_operations(self) -> Iterator[Result]:
        if isinstance(shared := self.run.match.endpoint, SharedEndpoint):
            ways = self._readings(shared)
            for number, each in enumerate(shared.operations, 1):
                name = each.summary or f"Operation {number}"
                if each.when:
                    yield Result(name, each.when.source, _truth(map(each.when.holds, ways)))
                else:
                    yield Result(name, "", "the fallback")

    def of_expressions(self) -> Iterator[Result]:
        for name in EXPRESSIONS:
            if expression := getattr(self.run.endpoint, name):
                yield Result(name, expression.source, self._value(name, expression))

    def _readings(self, endpoint: Endpoint) -> list[Reading]:
        with suppress(Refusal):
            return endpoint.reader.read(self.run.request, self.run.body)
        return []

    def _value(self, name: str, expression: Expression) -> str:
        if name == "credential":
            return "found" if self.run.credentials else "not found"
        if EXPRESSIONS[name] == RESPONSE:
            return self._on_response(name, expression, self.response) if self.response else NO_RESPONSE
        if name == "when":
            return _truth(map(expression.holds, self._readings(self.run.match.endpoint)))
        if not self.ways:
            return UNREADABLE
        answered = [] if EXPRESSIONS[name] == REQUEST else self.answered
        awaits_response = EXPRESSIONS[name] != REQUEST and not answered and expression.reads("response")
        if _is_a_condition(name):
            return NO_RESPONSE if awaits_response else _truth(map(expression.holds, answered or self.ways))
        if name == "travellers":
            found = next(filter(None, self.travellers), [])
            shown = f"{len(found)} found"
        else:
            found = _candidates(expression, answered) or _candidates(expression, self.ways)
            shown = self.quote.each(found) or "nothing"
        return NO_RESPONSE if awaits_response and not found else shown

    def _on_response(self, name: str, expression: Expression, response: ResponseBody) -> str:
        if name == "login":
            return "found" if as_text(response.find(expression)) else "not found"
        if response.essentials is None:
            problem = "empty" if response.is_empty else f"not {self.run.endpoint.format.upper()}"
            return f"the response is {problem}"
        if name == "success" and response.verdict(expression) is None:
            return "the response has no such field, or one of another type"
        if _is_a_condition(name):
            return _truth([response.says(expression)])
        if name in ("learn", "price") or (name == "response_carrier" and self.run.endpoint.counts_looks):
            return self.quote.each(response.find_all(expression)) or "nothing"
        return "nothing" if (found := response.find(expression)) is None else self.quote(found)


def _is_a_condition(name: str) -> bool:
    return name in CONDITIONS or name.endswith("_when")


def _truth(answers: Iterable[bool]) -> str:
    found = set(answers)
    if len(found) > 1:
        return "true or false, since the request reads in several ways"
    return str(found.pop()).lower() if found else UNREADABLE


def _candidates(expression: Expression, ways: list[Reading]) -> list[Any]:
    found = (value for way in ways for value in expression.candidates(way) if value not in (None, ""))
    return list({repr(value): value for value in found}.values())


def _texts_in(values: list[Any]) -> Iterator[str]:
    """However deep they lie."""
    waiting = [*values]
    while waiting:
        if isinstance(value := waiting.pop(), list | dict):
            waiting += value.values() if isinstance(value, dict) else value
        else:
            yield as_text(value)
