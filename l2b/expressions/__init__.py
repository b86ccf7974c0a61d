"""Expressions say where in a request or a response a fact is: JMESPath for JSON, and XPath for XML."""

from collections.abc import Sequence

from l2b.expressions import jmespaths, xpaths
from l2b.expressions.base import EXCHANGE, REQUEST, Expression

__all__ = ["EXCHANGE", "REQUEST", "Expression", "compile_expression", "validate_expression"]


def compile_expression(source: str, body_format: str = "json") -> Expression:
    return xpaths.XPath(source) if body_format == "xml" else jmespaths.JMESPath(source)


def validate_expression(source: str, body_format: str = "json", offered: Sequence[str] = ()) -> None:
    """`offered` is what it may start from, or empty if it reads a response alone."""
    (xpaths if body_format == "xml" else jmespaths).validate(source, offered)
