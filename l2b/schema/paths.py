"""Fitting operations into OpenAPI's paths, which have no wildcards and one operation for each method."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from l2b.gateway.paths import PARAMETER, WILDCARD, shape_of
from l2b.schema.operations import ANY_METHOD, Operation

# Those with a body come first, since a reader is shown the first that stands for `*`.
METHODS = ("POST", "PUT", "PATCH", "GET", "DELETE", "HEAD", "OPTIONS")


class Place(NamedTuple):
    method: str  # in lower case
    template: str
    operations: list[Operation]


def laid_out(operations: Sequence[Operation]) -> dict[str, list[Place]]:
    # Paths that differ only in their parameters' names must be written as one.
    by_shape = defaultdict[str, list[Operation]](list)
    for operation in operations:
        by_shape[shape_of(operation.path)].append(operation)
    templates, taken = {}, set(by_shape)
    # Of two wildcards, the more specific chooses first.
    for shape in sorted(by_shape, key=len, reverse=True):
        templates[shape] = _template(by_shape[shape][0].path, taken)
        taken.add(shape_of(templates[shape]))
    return {templates[shape]: list(_places(templates[shape], alike)) for shape, alike in by_shape.items()}


def _template(path: str, taken: Container[str]) -> str:
    """A wildcard is a parameter. Where `/a/{id}` has routes of its own, `/a/*` gets only deeper paths."""
    if not path.endswith(f"/{WILDCARD}"):
        return path
    template, name = path.removesuffix(f"/{WILDCARD}"), "rest"
    while True:
        while name in PARAMETER.findall(template):
            name += "_"
        if shape_of(template := f"{template}/{{{name}}}") not in taken:
            return template


def _places(template: str, operations: list[Operation]) -> Iterator[Place]:
    by_method = defaultdict[str, list[Operation]](list)
    for operation in operations:
        # Of two views on one URL, Django calls the first.
        if operation.is_shared or operation.method not in by_method:
            by_method[operation.method].append(operation)
    for method in METHODS:
        if found := by_method.get(method) or by_method.get(ANY_METHOD):
            yield Place(method.lower(), template, found)
