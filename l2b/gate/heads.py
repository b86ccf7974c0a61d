"""The stated limit on a request's headers."""

from collections.abc import Mapping
from typing import Any

from ratelimits.conf import Setting, Settings
from ratelimits.errors import Error, Refusal


class HeadSettings(Settings):
    max_header_bytes = Setting(32 * 1024, minimum=1024)


conf = HeadSettings()


def check_length(meta: Mapping[str, Any]) -> None:
    """All the headers and the query string count together, as they do for most servers."""
    length = len(meta.get("QUERY_STRING", "")) + len(meta.get("CONTENT_TYPE", ""))
    for name, value in meta.items():
        if name.startswith("HTTP_"):
            length += len(name) + len(value)
    if length > conf.max_header_bytes:
        raise Refusal(
            Error.REQUEST_TOO_LARGE,
            f"The headers and the query string are over the limit of {conf.max_header_bytes} bytes in all.",
        )
