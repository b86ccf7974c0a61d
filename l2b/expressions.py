"""JMESPath expressions, which say where in a request or a response a fact is."""

from collections.abc import Callable, Sequence
from typing import Any

import jmespath
from django.core.exceptions import ValidationError
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

Expression = Callable[[Any], Any]
Node = Any  # the library's syntax tree, made of dicts

_interpreter = TreeInterpreter()


def compile_expression(source: str) -> Expression:
    """A function from a document to the expression's value, which is None where it does not apply."""
    tree: Node = jmespath.compile(source).parsed
    if (steps := _plain_path(tree)) is not None:
        return lambda document: _follow(document, steps)

    def search(document: Any) -> Any:
        try:
            return _interpreter.visit(tree, document)
        except (ValueError, TypeError, ArithmeticError):
            return None

    return search


def is_true(value: Any) -> bool:
    """Truth as JMESPath has it, where zero is true."""
    return bool(value) or (value == 0 and value is not False)


def mentions(source: str, name: str) -> bool:
    return any(node["type"] == "field" and node["value"] == name for node in _nodes(source))


def validate_expression(source: str) -> None:
    try:
        nodes = _nodes(source)
    except JMESPathError as error:
        raise ValidationError(f"This is not JMESPath: {str(error).splitlines()[0].rstrip(':')}.") from None
    for node in nodes:
        if node["type"] == "function_expression":
            _check_call(node["value"], len(node["children"]))


def check_roots(source: str, offered: Sequence[str]) -> None:
    """Refuse a valid expression that starts from a name it will never be given."""
    for name in _roots(jmespath.compile(source).parsed):
        if name not in offered:
            raise ValidationError(f"It starts from {', '.join(offered)}. Did you mean body.{name}?")


def _check_call(name: str, given: int) -> None:
    if name not in Functions.FUNCTION_TABLE:
        raise ValidationError(f"JMESPath has no function “{name}”.")
    parameters = Functions.FUNCTION_TABLE[name]["signature"]
    if given < len(parameters) or (given > len(parameters) and not parameters[-1].get("variadic")):
        raise ValidationError(f"{name}() takes {len(parameters)} argument(s), not {given}.")


def _roots(node: Node) -> list[str]:
    if node["type"] == "field":
        return [node["value"]]
    if node["type"] in ("slice", "expref"):
        return []
    is_chain = node["type"] in ("subexpression", "index_expression", "pipe") or "projection" in node["type"]
    return [name for child in node["children"][: 1 if is_chain else None] for name in _roots(child)]


def _nodes(source: str) -> list[Node]:
    nodes: list[Node] = [jmespath.compile(source).parsed]
    for node in nodes:
        nodes += [child for child in node["children"] if isinstance(child, dict)]
    return nodes


def _plain_path(node: Node) -> list[str | int] | None:
    """Most expressions are only names and indexes, which a loop follows ten times faster."""
    if node["type"] in ("field", "index"):
        return [node["value"]]
    if node["type"] not in ("subexpression", "index_expression"):
        return None
    steps: list[str | int] = []
    for child in node["children"]:
        if (more := _plain_path(child)) is None:
            return None
        steps += more
    return steps


def _follow(value: Any, steps: list[str | int]) -> Any:
    try:
        for step in steps:
            if type(value) is str:
                return None
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value
