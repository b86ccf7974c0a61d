"""XPath 1.0 on local names.

A plain path reads the response where there is one, and otherwise the request. Variables give the rest.
"""

import re
import threading
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from lxml import etree

from l2b.expressions.base import Expression, fault
from l2b.expressions.xpath_tokens import Kind, Token, tokens_of
from l2b.formats import xml

# The part of an exchange that each gives.
VARIABLES = {
    "$request": "body",
    "$query": "query",
    "$path": "path",
    "$headers": "headers",
    "$response": "response",
}
DOCUMENTS = ("body", "response")
# XPath 1.0 has no pairs, so `learn` may end in this.
PAIRS = re.compile(
    r"(?P<each>.*?)/\s*\{\s*token\s*:(?P<token>.*?)(?:,\s*carrier\s*:(?P<carrier>.*))?\}\s*", re.DOTALL
)
# The fewest and the most arguments. `namespace-uri` is left out, as it would be empty for a named element.
FUNCTIONS = {
    name: counts
    for counts, names in {
        (0, 0): "last position true false",
        (0, 1): "local-name name string string-length normalize-space number",
        (1, 1): "count boolean not lang sum floor ceiling round",
        (2, 2): "starts-with contains substring-before substring-after",
        (2, 3): "substring",
        (2, 99): "concat",
        (3, 3): "translate",
    }.items()
    for name in names.split()
}


class XPath(Expression):
    def __init__(self, source: str) -> None:
        self.source = source
        path, *fields = (source[start:end] for start, end in _parts(source))
        self._path = Query(path)
        self._is_true = Query(f"boolean({path})")
        self._fields = dict(zip(("token", "carrier"), map(Query, fields), strict=False))
        self._tokens = tokens = [token for part in (path, *fields) for token in tokens_of(part)]
        self.names = frozenset(_local(token) for token in tokens if token.kind is Kind.ELEMENT) - {"*"}
        self._variables = {token.text for token in tokens if token.kind is Kind.VARIABLE}
        has_plain_path = any(token.starts_path for token in tokens)
        self.roots = frozenset([*map(VARIABLES.__getitem__, self._variables), *DOCUMENTS * has_plain_path])
        self.search = lambda document: next(iter(self.items(document)), None)

    def fields_of(self, part: str) -> frozenset[str]:
        steps = zip(self._tokens, self._tokens[2:], strict=False)
        return frozenset(
            _local(step)
            for start, step in steps
            if VARIABLES.get(start.text) == part and step.kind is Kind.ELEMENT and step.text != "*"
        )

    def holds(self, document: Any) -> bool:
        return self._is_true(*self._context(document)) is True

    def items(self, document: Any) -> list[Any]:
        root, variables = self._context(document)
        found = self._path(root, variables)
        if not self._fields:
            return _values(found)
        return [
            {name: next(iter(_values(field(each, variables))), None) for name, field in self._fields.items()}
            for each in (found if isinstance(found, list) else ())
            if etree.iselement(each)
        ]

    candidates = items

    def _context(self, given: Any) -> tuple[Any, dict[str, Any]]:
        parts = given if isinstance(given, dict) else {"response": given}
        variables: dict[str, Any] = {}
        for variable in self._variables:
            value = parts.get(part := VARIABLES[variable])
            if value is None:
                variables[variable[1:]] = []
            elif part in DOCUMENTS:
                variables[variable[1:]] = value.with_local(self.names)
            else:
                variables[variable[1:]] = _as_element(value, self.fields_of(part))
        document = parts["response"] if "response" in parts else parts.get("body")
        return (document.with_local(self.names) if document else xml.nothing()), variables


class Query(threading.local):
    """Compiled for each thread, or a small call would wait at its lock for a large one."""

    def __init__(self, source: str) -> None:
        self._evaluate = etree.XPath(_on_local_names(source), regexp=False, smart_strings=False)

    def __call__(self, element: Any, variables: Mapping[str, Any]) -> Any:
        try:
            return self._evaluate(element, **variables)
        except etree.XPathEvalError:
            return None


def validate(source: str, offered: Sequence[str]) -> None:
    if unprintable := xml.UNPRINTABLE.search(source):
        raise fault(source, unprintable.start(), "XPath cannot hold a control character.")
    for start, end in _parts(source):
        part = source[start:end]
        tokens = list(tokens_of(part))
        for index, token in enumerate(tokens):
            if problem := _problem(token, tokens[index + 1 :], offered):
                raise fault(source, start + token.position, problem)
        try:
            etree.XPath(part)
            etree.XPath(f"({part})")  # libxml2 overlooks some faults at the very end
        except etree.XPathSyntaxError as error:
            offset = len(part.encode()[: error.error_log[-1].column].decode(errors="ignore"))
            raise fault(source, start + offset, f"this is not XPath 1.0 ({str(error).lower()}).") from None


def _problem(token: Token, after: list[Token], offered: Sequence[str]) -> str:
    if token.kind is Kind.VARIABLE and VARIABLES.get(token.text) not in offered:
        known = [variable for variable, part in VARIABLES.items() if part in offered]
        return f"the variables here are {', '.join(known)}." if known else "it can read only the response."
    if token.kind is Kind.ELEMENT and token.text.startswith(("body.", "response.", "headers.")):
        return "this looks like JMESPath, but the route's format is xml. Write XPath, such as //Order/@ID."
    if token.kind is not Kind.FUNCTION:
        return ""
    if token.text not in FUNCTIONS:
        return f"there is no function “{token.text}”."
    inside = list(takewhile(lambda each: each.depth > token.depth, after[1:]))
    given = bool(inside) + sum(each.text == "," and each.depth == token.depth + 1 for each in inside)
    fewest, most = FUNCTIONS[token.text]
    return "" if fewest <= given <= most else f"{token.text}() does not take {given} argument(s)."


def _parts(source: str) -> list[tuple[int, int]]:
    """Where its path is, and then its token and its carrier if it gives pairs."""
    if (pairs := PAIRS.fullmatch(source)) is None:
        return [(0, len(source))]
    return [pairs.span(name) for name in ("each", "token", "carrier") if pairs[name] is not None]


def _on_local_names(source: str) -> str:
    """Elements lose their namespace in the document, which is many times faster than testing for any."""
    words = []
    for token in tokens_of(source):
        if token.kind is Kind.ATTRIBUTE and _local(token) != "*":
            words.append(f"*[local-name()='{_local(token)}']")
        elif token.kind in (Kind.ELEMENT, Kind.ATTRIBUTE):
            words.append(_local(token))
        elif token.kind is Kind.FUNCTION and token.text == "name":
            words.append("local-name")
        elif token.kind is Kind.VARIABLE and VARIABLES[token.text] in DOCUMENTS:
            words.append(f"({token.text}/..)")  # lxml can pass only its root element
        else:
            words.append(token.text)
    return " ".join(words)


def _local(token: Token) -> str:
    return token.text.rpartition(":")[2]


def _as_element(values: Mapping[str, Any], names: frozenset[str]) -> Any:
    element = xml.nothing()
    for name in names & values.keys():
        etree.SubElement(element, name).text = xml.printable(str(values[name]))
    return element


def _values(found: Any) -> list[Any]:
    values = [xml.text_of(each) if etree.iselement(each) else each for each in _as_list(found)]
    return [value.strip() if type(value) is str else value for value in values if value not in (None, "")]


def _as_list(found: Any) -> list[Any]:
    return found if isinstance(found, list) else [found]
