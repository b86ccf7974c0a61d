"""Reading a request's fields in any letter case, as Go and .NET upstreams do.

Otherwise a partner could name its carrier in a way that the upstream understands and the gate does not.
"""

from collections.abc import Iterable
from typing import Any

from ratelimits.errors import Error, Refusal

MOST_REMEMBERED = 1000


class Spelling:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = tuple(names)
        self._by_fold: dict[str, list[str]] = {}
        for name in self._names:
            self._by_fold.setdefault(name.casefold(), []).append(name)
        # Keys known to need no mending, so that a usual object is passed in one step.
        self._plain = set(self._names)

    def mend(self, document: Any) -> None:
        """Give each field that expressions read their spelling of it, in place."""
        values = [document]
        for value in values:
            if type(value) is dict:
                if not self._plain.issuperset(value):
                    self._mend_keys(value)
                for name in self._names:
                    if name in value and type(value[name]) is not str:
                        values.append(value[name])
            elif type(value) is list:
                values += value

    def _mend_keys(self, fields: dict[str, Any]) -> None:
        for key in fields.keys() - self._plain:
            names = self._by_fold.get(key.casefold(), ())
            if not names and len(self._plain) < MOST_REMEMBERED and len(key) < 100:
                self._plain.add(key)
            for name in names:
                if not fields.get(name):
                    fields[name] = fields[key]
                elif fields[key] and fields[key] != fields[name]:
                    message = f"The body has '{name}' twice, in different letter case. Send it once."
                    raise Refusal(Error.INVALID_REQUEST, message)
