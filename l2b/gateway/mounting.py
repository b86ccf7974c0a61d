"""Fitting a preset in beside the routes that a site has already."""

from typing import Any

from django.core.exceptions import ValidationError

from l2b import presets
from l2b.gateway import conflicts
from l2b.gateway.models import Route, Upstream
from l2b.gateway.paths import shape_of, validate_prefix


def document_for(name: str, url: str, identity: str, prefix: str, search_url: str | None) -> dict[str, Any]:
    if prefix:
        try:
            validate_prefix(prefix)
        except ValidationError as error:
            raise ValidationError(f"--prefix {prefix}: {error.messages[0]}") from None
    main = presets.upstream_name(name, prefix)
    # Applying it again does not move searches back.
    searches = Upstream.objects.filter(name__iexact=f"{main}-search", routes__isnull=False).first()
    document = presets.document(
        name, url, identity, prefix, search_url or (searches.live_url if searches else "")
    )
    wanted = {(route["method"], shape_of(route["path"])) for route in document["route"]}
    own = {upstream["name"].lower() for upstream in document["upstream"]}
    for route in Route.objects.select_related("upstream"):
        if (route.method, shape_of(route.path)) in wanted and route.upstream.name.lower() not in own:
            raise ValidationError(f"Nothing was changed. {route}: {conflicts.claimed_by(route.upstream)}")
    return document
