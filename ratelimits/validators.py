import re
from typing import Any

from django.core.exceptions import ValidationError

from ratelimits.core.addresses import parse_network

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
HEADER_VALUE = re.compile(r"[\x20-\x7e]*")


def validate_network(value: str) -> None:
    try:
        parse_network(value)
    except ValueError:
        raise ValidationError(f"“{value}” is not an address or a network such as 203.0.113.0/24.") from None


def validate_headers(value: Any) -> None:
    if not isinstance(value, dict):
        raise ValidationError("Give header names with their values.")
    for name, text in value.items():
        if not HEADER_NAME.fullmatch(name):
            raise ValidationError(f"“{name}” is not a header name.")
        if not isinstance(text, str) or not HEADER_VALUE.fullmatch(text):
            raise ValidationError(f"The value of “{name}” must be one line of ASCII text.")
