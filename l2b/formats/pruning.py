"""Decoding only the fields that expressions read. A search returns megabytes, of which they read little."""

from collections.abc import Callable, Iterable
from typing import Any, TypedDict

import msgspec

from l2b.expressions.base import Expression, Shape, merged

Scalar = str | int | float | bool | None


def decoder_for(
    expressions: Iterable[Expression | None], in_exchange: Expression | None = None
) -> Callable[[bytes], Any]:
    """The one `in_exchange` finds the document under `response`."""
    shapes = [each.shape for each in expressions if each]
    if in_exchange:
        shapes.append(in_exchange.shape and in_exchange.shape.get("response", {}))
    return msgspec.json.Decoder(_type_of(merged(shapes))).decode


def _type_of(shape: Shape) -> Any:
    if shape is None:
        return Any
    fields: Any = TypedDict("Fields", {name: _type_of(inner) for name, inner in shape.items()}, total=False)  # type: ignore[misc]
    return fields | Scalar | list[fields | Scalar | list[Any]]
