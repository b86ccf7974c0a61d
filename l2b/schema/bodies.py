"""The bodies of L2B's own endpoints, which drf-spectacular reads from their serializers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.urls import path
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.settings import patched_settings

from l2b.sandbox.failures import Failure
from l2b.schema.components import JSON, Json

SETTINGS = {
    "OAS_VERSION": "3.0.3",
    "APPEND_COMPONENTS": {},
    "PREPROCESSING_HOOKS": [],
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}


@dataclass(frozen=True, eq=False)
class Bodies:
    query: list[Json]
    request: Json | None
    successes: dict[int, Json]  # a schema for each status
    failures: Mapping[Failure, int]  # the HTTP status of each
    schemas: Json  # those that the others refer to

    @classmethod
    def of(cls, view_type: Any, method: str, failures: Mapping[Failure, int]) -> "Bodies":
        view = view_type.as_view(http_method_names=[method.lower()], schema=_FromAttributes())
        with patched_settings(SETTINGS):
            generator = SchemaGenerator(patterns=[path("it", view)])  # type: ignore[no-untyped-call]
            document = generator.get_schema(public=True)  # type: ignore[no-untyped-call]
        found = next(iter(document["paths"].values()))[method.lower()]
        return cls(
            found.get("parameters", []),
            found["requestBody"] | {"required": True} if "requestBody" in found else None,
            {int(status): each["content"][JSON]["schema"] for status, each in found["responses"].items()},
            failures,
            document["components"].get("schemas", {}),
        )


def schemas_of(described: Iterable[Bodies | None]) -> Json:
    return {name: schema for each in described if each for name, schema in each.schemas.items()}


class _FromAttributes(AutoSchema):
    """Those of `l2b.sandbox.views.Documented`."""

    view: Any

    def get_auth(self) -> list[Json]:
        return []  # the document's own applies

    def get_request_serializer(self) -> Any:
        return self.view.takes

    def get_response_serializers(self) -> Any:
        return dict.fromkeys(self.view.succeeds_with, self.view.gives)

    def get_override_parameters(self) -> list[Any]:
        return [self.view.takes_query] if self.view.takes_query else []

    def map_parsers(self) -> list[Any]:
        return [JSON]
