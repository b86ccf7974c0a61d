"""The paths that a route may have."""

import re

from django.core.exceptions import ValidationError

# L2B's own pages, which no route can take over.
RESERVED = re.compile(
    r"/(?:(?:admin|portal|static|v1/schema|v1/ops)(?:/|\Z)|(?:|healthz|readyz|metrics|v1/usage)\Z)"
)
PARAMETER = re.compile(r"\{([A-Za-z_]\w*)\}", re.ASCII)
WILDCARD = "*"
LITERAL = re.compile(r"[\w.~:@!$&'()*+,=-]*")
# Some upstreams would resolve these to a different path from the one that was matched.
UNSAFE_SEGMENT = re.compile(r"\.{1,2}(?:;.*)?\Z|.*[\\\x00-\x1f]", re.DOTALL)


def validate_path(path: str) -> None:
    if not path.startswith("/"):
        raise ValidationError("A path starts with /.")
    if RESERVED.match(path):
        raise ValidationError("L2B serves this path itself.")
    for segment in path.split("/"):
        if UNSAFE_SEGMENT.match(segment) or not (LITERAL.fullmatch(segment) or PARAMETER.fullmatch(segment)):
            raise ValidationError(f"“{segment}” must be plain text, or a whole segment such as {{id}}.")
    if WILDCARD in path.split("/")[:-1]:
        raise ValidationError("Only the last segment may be *. For any one segment, write {name}.")
    names = PARAMETER.findall(path)
    if len(names) != len(set(names)):
        raise ValidationError("Each {name} may appear once.")


def validate_prefix(prefix: str) -> None:
    validate_path(prefix)
    if prefix.endswith("/") or "//" in prefix or "{" in prefix or WILDCARD in prefix:
        raise ValidationError("Write a plain path with no slash at its end, such as /acme.")


def is_reserved(method: str, path: str) -> bool:
    """Many SOAP services are posted to at the root."""
    return bool(RESERVED.match(path)) and (path != "/" or method in ("GET", "HEAD"))


def shape_of(path: str) -> str:
    """Its parameters' names make no difference to what it matches."""
    return PARAMETER.sub("{}", path)
