"""Paths with parameters and wildcards, found in a time that does not grow with their number."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from l2b.gateway.paths import WILDCARD

T = TypeVar("T")


class Tree(Generic[T]):
    __slots__ = ("_beyond", "_here", "_literals", "_parameter")

    def __init__(self) -> None:
        self._literals: dict[str, Tree[T]] = {}
        self._parameter: Tree[T] | None = None
        self._here: list[T] = []
        self._beyond: list[T] = []

    def add(self, pattern: Sequence[str], value: T) -> None:
        if not pattern:
            self._here.append(value)
        elif list(pattern) == [WILDCARD]:
            self._beyond.append(value)
        elif pattern[0].startswith("{"):
            self._parameter = self._parameter or Tree()
            self._parameter.add(pattern[1:], value)
        else:
            self._literals.setdefault(pattern[0], Tree()).add(pattern[1:], value)

    def find(self, segments: Sequence[str]) -> list[list[T]]:
        """Those of each pattern that fits, the most specific first. A wildcard is the last resort."""
        wildcards: list[list[T]] = []
        nodes = [self]
        for segment in segments:
            wildcards[:0] = [node._beyond for node in nodes if node._beyond]
            if not (nodes := [child for node in nodes for child in node._children(segment)]):
                return wildcards
        own = [node._here for node in nodes if node._here]
        return own or [node._beyond for node in nodes if node._beyond] + wildcards

    def _children(self, segment: str) -> "Iterator[Tree[T]]":
        if literal := self._literals.get(segment):
            yield literal
        if self._parameter and segment:
            yield self._parameter
