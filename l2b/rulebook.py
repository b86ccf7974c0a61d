"""Which carriers exist, and which rule wins for a dimension."""

from collections.abc import Iterable
from itertools import product

from l2b.models import Carrier, Rule
from l2b.policy import Mode, Terms
from ratelimits.mirrors import Mirror

# Environment, client id, carrier code and action. None leaves a part open.
Scope = tuple[str, int | None, str | None, str | None]


class Rulebook:
    def __init__(self, carriers: Iterable[str], rules: dict[Scope, Terms]) -> None:
        self.carriers = frozenset(carriers)
        self.rules = rules
        self._winners: dict[Scope, Terms | None] = {}

    @classmethod
    def load(cls) -> "Rulebook":
        rows = Rule.objects.values_list("environment", "client", "carrier__code", "action", *Terms._fields)
        rules = {
            (environment, client, carrier, action or None): Terms(*terms)
            for environment, client, carrier, action, *terms in rows
        }
        return cls(Carrier.objects.values_list("code", flat=True), rules)

    def terms_for(self, environment: str, client_id: int, carrier: str, action: str) -> Terms | None:
        dimension = environment, client_id, carrier, action
        try:
            return self._winners[dimension]
        except KeyError:
            matches = self.matches(*dimension)
            terms = self._winners[dimension] = self.rules[matches[0]] if matches else None
            return terms

    def matches(self, environment: str, client_id: int, carrier: str, action: str) -> list[Scope]:
        """The rules that match, winner first: client, then carrier, then action. Shadows come last."""
        scopes = product([environment], [client_id, None], [carrier, None], [action, None])
        found: list[Scope] = [scope for scope in scopes if scope in self.rules]
        return sorted(found, key=lambda scope: self.rules[scope].mode == Mode.SHADOW)


rulebook = Mirror("rules", Rulebook.load)
