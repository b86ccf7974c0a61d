"""JMESPath, with a quick way through the shapes that routes really use."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from l2b.expressions.base import WHOLE, Expression, Shape, fault, merged

Node = Any  # the library's syntax tree, made of dicts
Find = Callable[[Any], Any]

WHOLE_DOCUMENT = "@"

_interpreter = TreeInterpreter()


class JMESPath(Expression):
    def __init__(self, source: str) -> None:
        self.source = source
        self._tree = tree = jmespath.compile(source).parsed
        roots = _roots(tree)
        self.search = _compile(tree)
        self.names = frozenset(node["value"] for node in _nodes(tree) if node["type"] == "field")
        self.roots = None if WHOLE_DOCUMENT in roots else frozenset(roots)
        self.shape = _shape(tree, WHOLE)
        self._comparison = _comparison(tree)
        self._alternatives = [
            partial(_follow_loosely, steps) if (steps := _plain_path(node)) else _compile(node)
            for node in _alternatives(tree)
        ]

    def fields_of(self, part: str) -> frozenset[str]:
        return frozenset(name for node in _nodes(self._tree) for name in _fields_of(part, node))

    def holds(self, document: Any) -> bool:
        """Truth as JMESPath has it, where zero is true."""
        value = self.search(document)
        return bool(value) or (value == 0 and value is not False)

    def items(self, document: Any) -> list[Any]:
        value = self.search(document)
        return value if type(value) is list else [] if value is None else [value]

    def candidates(self, document: Any) -> list[Any]:
        """The value of each side of `a || b`, since an upstream that is sent both may prefer either."""
        return [find(document) for find in self._alternatives]

    def applies_to(self, document: Any) -> bool:
        """False where it is `field == value`, and the document has no such field of that type."""
        if self._comparison is None:
            return True
        steps, types = self._comparison
        return type(_follow(steps, document)) in types


def validate(source: str, offered: Sequence[str]) -> None:
    try:
        tree = jmespath.compile(source).parsed
    except (JMESPathError, RecursionError) as error:
        position = getattr(error, "lexer_position", getattr(error, "lex_position", 0))
        hint = " For XPath, set the route's format to xml." if "/" in source else ""
        raise fault(source, position, f"this is not JMESPath.{hint}") from None
    for node in _nodes(tree):
        if node["type"] == "function_expression" and (problem := _wrong_call(node)):
            raise fault(source, _position_of(node["value"], source), problem)
    # One that forgets `body.` would find nothing, and so switch control off without a word.
    for name in _roots(tree) if offered else ():
        if name not in (*offered, WHOLE_DOCUMENT):
            problem = f"it starts from one of {', '.join(offered)}. Did you mean body.{name}?"
            raise fault(source, _position_of(name, source), problem)


def _wrong_call(node: Node) -> str:
    name, given = node["value"], len(node["children"])
    if name not in Functions.FUNCTION_TABLE:
        return f"JMESPath has no function “{name}”."
    parameters = Functions.FUNCTION_TABLE[name]["signature"]
    if given < len(parameters) or (given > len(parameters) and not parameters[-1].get("variadic")):
        return f"{name}() takes {len(parameters)} argument(s), not {given}."
    return ""


def _position_of(name: str, source: str) -> int:
    """The syntax tree keeps no positions."""
    found = re.search(rf"(?<![\w.']){re.escape(str(name))}(?!\w)", source)
    return found.start() if found else 0


def _nodes(tree: Node) -> list[Node]:
    nodes = [tree]
    for node in nodes:
        nodes += [child for child in node["children"] if isinstance(child, dict)]
    return nodes


def _roots(node: Node) -> list[str]:
    if node["type"] == "field":
        return [node["value"]]
    if node["type"] in ("current", "identity"):
        return [WHOLE_DOCUMENT]
    if node["type"] in ("slice", "expref"):
        return []
    is_chain = node["type"] in ("subexpression", "index_expression", "pipe") or "projection" in node["type"]
    return [name for child in node["children"][: 1 if is_chain else None] for name in _roots(child)]


def _shape(node: Node, then: Shape) -> Shape:
    """What it needs of a document, if `then` is needed of its value."""
    kind, children = node["type"], node["children"]
    if kind == "field":
        return {node["value"]: then}
    if kind in ("identity", "current", "index", "slice"):
        return then
    if kind == "filter_projection":
        return _shape(children[0], merged([_shape(children[1], then), _shape(children[2], WHOLE)]))
    if kind in ("subexpression", "index_expression", "projection", "flatten", "pipe"):
        for child in reversed(children):
            then = _shape(child, then)
        return then
    if kind == "value_projection":
        return _shape(children[0], WHOLE)
    return merged(_shape(child, WHOLE) for child in children)


def _fields_of(part: str, node: Node) -> list[str]:
    is_in_part = node["type"] == "subexpression" and _plain_path(node["children"][0]) == [part]
    return _roots(node["children"][1]) if is_in_part else []


def _comparison(node: Node) -> tuple[list[str | int], tuple[type, ...]] | None:
    if node["type"] != "comparator" or node["value"] != "eq":
        return None
    steps, right = _plain_path(node["children"][0]), node["children"][1]
    if steps is None or right["type"] != "literal" or right["value"] is None:
        return None
    kind = type(right["value"])
    return steps, (int, float) if kind in (int, float) else (kind,)


def _alternatives(node: Node) -> list[Node]:
    if node["type"] != "or_expression":
        return [node]
    return [each for child in node["children"] for each in _alternatives(child)]


def _compile(node: Node) -> Find:
    """The shapes that routes really use run ten times faster than in the library, which does the rest."""
    kind, children = node["type"], node["children"]
    if steps := _plain_path(node):
        return partial(_follow, steps)
    if comparison := _comparison(node):
        (path, types), wanted = comparison, children[1]["value"]
        if types[0] in (int, str, bool):
            return lambda value: type(found := _follow(path, value)) in types and found == wanted
    if kind == "multi_select_list":
        items = list(map(_compile, children))
        return lambda value: None if value is None else [find(value) for find in items]
    if kind == "multi_select_dict":
        fields = [(pair["value"], _compile(pair["children"][0])) for pair in children]
        return lambda value: None if value is None else {name: find(value) for name, find in fields}
    if kind == "subexpression" and len(children) == 2:
        first, then = map(_compile, children)
        return lambda value: then(first(value))
    if kind == "projection":
        return partial(_project, _compile(children[0]), _compile(children[1]), _in_columns(children[1]))
    return partial(_interpret, node)


def _project(find_items: Find, find: Find, find_in_all: Find | None, value: Any) -> Any:
    items = find_items(value)
    if type(items) is not list:
        return None
    try:
        found = find_in_all(items) if find_in_all else list(map(find, items))
    except (TypeError, IndexError):  # some item has another shape
        found = list(map(find, items))
    return [each for each in found if each is not None] if None in found else found


def _in_columns(node: Node) -> Find | None:
    """For a plain path or a list of them, a way through like offers that runs no Python for each."""
    if steps := _plain_path(node):
        return lambda items: list(_column(steps, items))
    if node["type"] != "multi_select_list":
        return None
    paths = [path for child in node["children"] if (path := _plain_path(child))]
    if len(paths) < len(node["children"]):
        return None
    return lambda items: list(map(list, zip(*[_column(path, items) for path in paths], strict=True)))


def _column(steps: list[str | int], values: Iterable[Any]) -> Iterable[Any]:
    for step in steps:
        take: Any = dict.get if type(step) is str else list.__getitem__
        values = map(take, values, repeat(step))
    return values


def _interpret(tree: Node, document: Any) -> Any:
    try:
        return _interpreter.visit(tree, document)
    except (ValueError, TypeError, ArithmeticError):
        return None


def _plain_path(node: Node) -> list[str | int] | None:
    """The names and indexes of an expression that has nothing else."""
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


def _follow(steps: list[str | int], value: Any) -> Any:
    try:
        for step in steps:
            if type(value) is str:
                return None
            value = value.get(step) if type(value) is dict else value[step]
    except (LookupError, TypeError):
        return None
    return value


def _follow_loosely(steps: list[str | int], value: Any) -> Any:
    """Many parsers take a lone value for a list of one, and the reverse. PHP takes {"0": …} for a list."""
    for position, step in enumerate(steps):
        if type(step) is str:
            value = _unwrapped(value)
            value = value.get(step) if isinstance(value, dict) else None
        elif step == 0:
            # They may also skip an empty item.
            found = (_follow_loosely(steps[position + 1 :], item) for item in _as_list(value))
            return next(filter(None, found), None)
        else:
            value = _follow([step], _as_list(value))
    return _unwrapped(value)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, dict) and all(map(str.isdigit, value)):
        return list(value.values())
    return value if type(value) is list else [value]


def _unwrapped(value: Any) -> Any:
    return value[0] if type(value) is list and len(value) == 1 else value
