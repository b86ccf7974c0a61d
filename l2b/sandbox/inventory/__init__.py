"""What the test supplier sells. It is worked out from the query alone, so it is the same everywhere."""

from typing import Any

from l2b.sandbox.inventory.flights import Fare, Trip
from l2b.sandbox.inventory.hotels import Rate, Stay

Query = Trip | Stay
Product = Fare | Rate

QUERIES: dict[str, type[Query]] = {Trip.kind: Trip, Stay.kind: Stay}


def pack_query(query: Query) -> list[Any]:
    """As JSON holds it."""
    return [query.kind, *vars(query).values()]


def unpack_query(packed: list[Any]) -> Query:
    kind, *fields = packed
    return QUERIES[kind](*fields)


def pack(product: Product) -> list[Any]:
    return [product.number, product.is_checked, *pack_query(product.query)]


def unpack(packed: list[Any]) -> Product:
    number, is_checked, *query = packed
    product: Product = unpack_query(query).products()[number]
    return product.checked() if is_checked else product
