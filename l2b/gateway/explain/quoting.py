"""Showing what a message holds: briefly, and without its secrets."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

from ratelimits.errors import Refusal

HIDDEN = "(hidden)"
MOST_ITEMS, MOST_CHARACTERS = 3, 80


class Quoter:
    """One expression can find what another must keep secret, so every value passes through here."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # A very short one would be found inside any id.
        patterns = [
            re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in sorted(set(filter(None, secrets)), key=len, reverse=True)
        ]
        # The gate puts a market in capitals.
        self._secrets = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)

    def __call__(self, value: Any, depth: int = 0) -> str:
        if isinstance(value, str):
            return f'"{printable(shortened(self._secrets.sub(HIDDEN, value), MOST_CHARACTERS))}"'
        if isinstance(value, list):
            return f"[{self.each(value, depth + 1)}]" if depth < 2 else "[…]"
        if isinstance(value, dict):
            if value.keys() <= {"token", "carrier"} and depth < 2:
                return "{" + ", ".join(f"{name}: {self(value[name], depth + 1)}" for name in value) + "}"
            # An expression that stops short may find a whole passenger, or a card.
            return f"an object with the fields {self.each(list(value))}"
        return self._secrets.sub(HIDDEN, json.dumps(value))

    def each(self, values: Sequence[Any], depth: int = 0, most: int = MOST_ITEMS) -> str:
        shown = ", ".join(self(value, depth) for value in values[:most])
        return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown

    def path(self, raw_path: str) -> str:
        if self._secrets.search(decoded := unquote(raw_path)):
            return printable(self._secrets.sub(HIDDEN, decoded))
        return raw_path


def refusal_in_words(refusal: Refusal) -> str:
    return f"L2B refuses it with {refusal.http_status} {refusal.error.code}: {refusal.message}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def printable(text: str) -> str:
    """A terminal obeys control characters, and a page obeys those that turn text around."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
