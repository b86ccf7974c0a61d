"""Reading a request's fields however they are spelled, as some upstreams do.

Go and .NET ignore letter case, and Java's fastjson ignores `_` and `-` as well.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from l2b.formats.documents import Repeating
from ratelimits.errors import Error, Refusal

MOST_REMEMBERED = 1000
LONGEST_REMEMBERED = 100
PUNCTUATION = re.compile(r"[\W_]+")


def fold(name: str) -> str:
    """What every spelling of a name has in common."""
    # Upper case comes first because it is how Java comes to equate a dotless i with i.
    return PUNCTUATION.sub("", unicodedata.normalize("NFKD", name.upper().casefold()))


class Spelling:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = frozenset(names)
        self._by_fold: dict[str, list[str]] = {}
        for name in self._names:
            self._by_fold.setdefault(fold(name), []).append(name)
        # Keys known to need no change, so that a usual object is passed in one step.
        self._plain = set(self._names)

    def names_like(self, key: str) -> list[str]:
        return self._by_fold.get(fold(key), [])

    def normalise(self, document: Any) -> bool:
        """Give each field that expressions read their spelling, in place. Returns whether any changed."""
        values, has_changed = [document], False
        for value in values:
            if isinstance(value, dict):
                if type(value) is Repeating:
                    has_changed |= self._merge(value, value.pairs)
                elif not self._plain.issuperset(value):
                    has_changed |= self._merge(
                        value, [pair for pair in value.items() if pair[0] not in self._plain]
                    )
                for name in self._names:
                    if name in value and type(value[name]) is not str:
                        values.append(value[name])
            elif type(value) is list:
                values += value
        return has_changed

    def _merge(self, fields: dict[str, Any], pairs: Iterable[tuple[str, Any]]) -> bool:
        has_changed = False
        for key, value in pairs:
            names = self.names_like(key)
            if not names and len(self._plain) < MOST_REMEMBERED and len(key) < LONGEST_REMEMBERED:
                self._plain.add(key)
            for name in names:
                known = fields.get(name)
                if value and known and value != known:
                    message = f"The body gives '{name}' twice, with different values. Send it once."
                    raise Refusal(Error.INVALID_REQUEST, message)
                if value and not known:
                    fields[name], has_changed = value, True
        return has_changed
