from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from django.core.exceptions import ValidationError

REQUEST = ("body", "query", "path", "headers")
EXCHANGE = (*REQUEST, "response")


# The fields that are needed of an object, or of each in a list, and what is needed of them in turn.
Shape = dict[str, "Shape"] | None
WHOLE: Shape = None


def merged(shapes: Iterable[Shape]) -> Shape:
    fields: dict[str, Shape] = {}
    for shape in shapes:
        if shape is None:
            return WHOLE
        for name, inner in shape.items():
            fields[name] = merged([fields[name], inner]) if name in fields else inner
    return fields


class Expression(ABC):
    """It is given a response's document, or a dict with the parts of an `EXCHANGE` under their names."""

    source: str
    shape: Shape = WHOLE
    names: frozenset[str]  # every field that it names
    roots: frozenset[str] | None  # the top-level ones that it starts from, or None if it needs all
    search: Callable[[Any], Any]  # from a document to its value, which is None where it does not apply

    def reads(self, part: str) -> bool:
        return self.roots is None or part in self.roots

    @abstractmethod
    def fields_of(self, part: str) -> frozenset[str]:
        """The names that it looks up in one part of a request."""

    @abstractmethod
    def holds(self, document: Any) -> bool: ...

    @abstractmethod
    def items(self, document: Any) -> list[Any]:
        """Its value, where a list is wanted."""

    @abstractmethod
    def candidates(self, document: Any) -> list[Any]:
        """Each value that an upstream might take, where the document gives several in place of one."""

    def applies_to(self, document: Any) -> bool:
        """False where the document is plainly not of the kind that it was written for."""
        return True


def fault(source: str, position: int, problem: str) -> ValidationError:
    rest = " ".join(source[position : position + 20].split())
    place = f"at “{rest}”" if rest else "at its end"
    return ValidationError(f"Position {min(position, len(source)) + 1}, {place}: {problem}")
