"""A host project's marked views."""

from collections.abc import Iterator

from django.urls import URLPattern, URLResolver
from django.utils.regex_helper import normalize

from l2b.embedding.decorators import endpoint_of, handlers_of, protect
from l2b.schema.operations import ANY_METHOD, Keys, Operation

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def operations(urls: URLResolver) -> Iterator[Operation]:
    for regex, pattern in _patterns(urls):
        template, names = normalize(regex)[0]
        # One that cannot be reversed has no template, and DRF's routers repeat each URL with a suffix.
        if not template or "format" in names:
            continue
        path = template % {name: f"{{{name}}}" for name in names}
        # Its docstring was not written for the public.
        summary = (pattern.name or "").replace("-", " ").replace("_", " ").capitalize()
        handlers = handlers_of(pattern.callback).keys() - {"OPTIONS"}
        for method in (each for each in METHODS if each in handlers) if handlers else [ANY_METHOD]:
            if isinstance(endpoint := endpoint_of(pattern.callback, method), protect):
                keys = Keys.BOTH if endpoint.handles_sandbox else Keys.LIVE
                yield Operation(method, path, endpoint, keys, summary)


def _patterns(urls: URLResolver, above: str = "") -> Iterator[tuple[str, URLPattern]]:
    above += urls.pattern.regex.pattern.removeprefix("^")
    for each in urls.url_patterns:
        if isinstance(each, URLResolver):
            yield from _patterns(each, above)
        else:
            yield above + each.pattern.regex.pattern.removeprefix("^"), each
