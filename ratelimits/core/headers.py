from functools import lru_cache


@lru_cache(maxsize=1024)
def meta_name(header: str) -> str:
    """How a header is spelled in `request.META`."""
    name = header.upper().replace("-", "_")
    return name if name in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{name}"
