"""An operation's entry in the document."""

from collections.abc import Iterator

from l2b.gateway.paths import PARAMETER
from l2b.schema import wording
from l2b.schema.components import MEDIA_TYPES, TEXT, Json
from l2b.schema.operations import ANY_METHOD, Operation, id_of
from l2b.schema.paths import Place
from l2b.schema.responses import Responses

IDEMPOTENCY_KEY = (
    "Any text that is unique to this action. For 72 hours a retry with the same key gets the first answer, "
    "even a failure, and nothing is done twice."
)
CACHE_CONTROL = (
    "`no-cache` for a live answer, or `max-age=N` for one at most N seconds old. Neither gets a search past "
    "control or shedding."
)
REST = "The rest of the path, of any number of segments. Leave its slashes unescaped."


class Entries:
    """`x-l2b-route` says what OpenAPI cannot, and `x-l2b-operations` has each of those that share a URL."""

    def __init__(self) -> None:
        self.responses = Responses()

    def at(self, place: Place) -> Json:
        first = place.operations[0]
        if not first.is_shared:
            return self._own(place, first)
        entries = [self._own(place, each) for each in place.operations]
        return self._entry(place, id_of(first.method, first.path)) | {
            "summary": "; ".join(each["summary"] for each in entries),
            "description": wording.of_shared_url(place.operations),
            "x-l2b-operations": entries,
        }

    def _own(self, place: Place, operation: Operation) -> Json:
        endpoint = operation.endpoint
        return self._entry(place._replace(operations=[operation]), operation.id) | {
            "summary": wording.summary(operation),
            "description": wording.description(operation),
            "x-l2b-route": {
                "id": operation.id,
                "method": operation.method,
                "path": operation.path,
                "format": endpoint.format,
                "hasBodies": operation.bodies is not None,
                "environments": operation.keys.environments,
                "scope": endpoint.scope,
                "action": endpoint.action,
            },
        }

    def _entry(self, place: Place, name: str) -> Json:
        """What holds whichever of the place's operations is called."""
        first = place.operations[0]
        entry = {
            "operationId": f"{name}_{place.method}" if first.method == ANY_METHOD else name,
            "tags": [first.group],
            "parameters": list(_parameters(place)),
            "responses": self.responses.of(place.operations),
        }
        body = first.bodies.request if first.bodies else _any_body(place)
        return entry | ({"requestBody": body} if body else {})


def _parameters(place: Place) -> Iterator[Json]:
    first, endpoints = place.operations[0], [each.endpoint for each in place.operations]
    for position, name in enumerate(PARAMETER.findall(place.template)):
        about = {"description": REST} if position >= first.path.count("{") else {}
        yield {"name": name, "in": "path", "required": True, "schema": TEXT} | about
    yield from first.bodies.query if first.bodies else ()
    if any(each.honours_key for each in endpoints):
        yield {
            "name": "Idempotency-Key",
            "in": "header",
            "required": all(each.requires_key for each in endpoints),
            "schema": TEXT | {"minLength": 1, "maxLength": 128},
            "description": IDEMPOTENCY_KEY,
        }
    if any(each.reuses for each in endpoints):
        yield {"name": "Cache-Control", "in": "header", "schema": TEXT, "description": CACHE_CONTROL}
    if overrides := sorted({method for each in endpoints for method in each.method_overrides}):
        yield {
            "name": "X-HTTP-Method-Override",
            "in": "header",
            "schema": TEXT | {"enum": overrides},
            "description": "Passed on to the API.",
        }


def _any_body(place: Place) -> Json | None:
    if place.method not in ("post", "put", "patch"):
        return None
    endpoint = place.operations[0].endpoint
    kinds = MEDIA_TYPES[endpoint.format]
    if endpoint.login and endpoint.format == "json":
        kinds += ("application/x-www-form-urlencoded",)  # as OAuth has it
    return {"description": wording.OWN_BODY, "content": {kind: {} for kind in kinds}}
