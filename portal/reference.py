"""The OpenAPI document, rearranged for reading."""

from collections.abc import Iterator
from typing import Any, NamedTuple

Node = dict[str, Any]


class Field(NamedTuple):
    path: str  # such as passengers[].name
    type: str
    is_required: bool
    description: str
    values: list[Any]


class Document:
    def __init__(self, openapi: Node) -> None:
        self.openapi = openapi
        self.operations: dict[str, Node] = {}
        for methods in openapi["paths"].values():
            for entry in methods.values():
                for operation in entry.get("x-l2b-operations", [entry]):
                    # A route for any method has an entry under each, and is shown once.
                    route = operation["x-l2b-route"]
                    self.operations.setdefault(
                        route["id"], operation | route | {"is_shared": operation is not entry}
                    )

    def by_tag(self) -> dict[str, list[Node]]:
        groups: dict[str, list[Node]] = {tag["name"]: [] for tag in self.openapi["tags"]}
        for operation in self.operations.values():
            groups[operation["tags"][0]].append(operation)
        return {tag: operations for tag, operations in groups.items() if operations}

    def facts(self, operation: Node) -> list[str]:
        return [line.removeprefix("- ") for line in operation["description"].splitlines()]

    def parameters(self, operation: Node) -> list[Field]:
        return [
            Field(
                each["name"],
                each["in"],
                each.get("required", False),
                each.get("description", ""),
                each["schema"].get("enum", []),
            )
            for each in map(self._resolved, operation.get("parameters", []))
        ]

    def responses(self, operation: Node) -> dict[str, Node]:
        """In order of status, so the first is the success."""
        return {status: self._resolved(each) for status, each in sorted(operation["responses"].items())}

    def headers(self, operation: Node) -> list[Field]:
        """Those of any of its responses."""
        found = {
            name: each for one in self.responses(operation).values() for name, each in one["headers"].items()
        }
        return [
            Field(name, "", False, self._resolved(each)["description"], []) for name, each in found.items()
        ]

    def body(self, message: Node) -> list[Field]:
        """The fields of a request body or a response, nested ones included."""
        return list(self._fields(message.get("content", {}).get("application/json", {}).get("schema", {})))

    def _fields(self, schema: Node, prefix: str = "") -> Iterator[Field]:
        schema = self._resolved(schema)
        for name, child in schema.get("properties", {}).items():
            field, path = self._resolved(child), prefix + name
            while "items" in field:
                field, path = self._resolved(field["items"]) | _only(field, "description"), path + "[]"
            is_required = name in schema.get("required", [])
            yield Field(
                path, field.get("type", ""), is_required, field.get("description", ""), field.get("enum", [])
            )
            yield from self._fields(field, path + ".")

    def _resolved(self, node: Node) -> Node:
        """With references followed and `allOf` merged. Of alternatives, the first is the success."""
        if "$ref" in node:
            *_, kind, name = node["$ref"].split("/")
            return self._resolved(self.openapi["components"][kind][name])
        own = {key: value for key, value in node.items() if key not in ("allOf", "anyOf", "oneOf")}
        parts = node.get("allOf") or [*node.get("anyOf", []), *node.get("oneOf", [])][:1]
        merged: Node = {}
        for part in [*map(self._resolved, parts), own]:
            merged |= part | {"properties": merged.get("properties", {}) | part.get("properties", {})}
        return merged


def _only(node: Node, key: str) -> Node:
    return {key: node[key]} if key in node else {}
