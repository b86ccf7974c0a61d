"""The name of everything L2B keeps in Redis.

An account's keys share one hash tag, so a script may touch several of them on Redis Cluster.
PostgreSQL never gives the id of an account or of an API key out twice, even after a restore.
"""

KEYS_ISSUED = "l2b:keys-issued"
LEDGER_BACKLOG = "l2b:ledger-backlog"
MARKETS = "l2b:markets"
PROBE = "l2b:probe"


def sightings(kind: str) -> str:
    return f"l2b:sightings:{kind}"


def reuse(name: str) -> str:
    """Results have one budget, so they share a hash tag too."""
    return f"l2b:{{reuse}}:{name}"


class AccountKeys:
    __slots__ = ("decisions", "meters", "prefix", "shares")

    def __init__(self, account_id: int) -> None:
        self.prefix = f"l2b:{{{account_id}}}:"
        self.meters = f"{self.prefix}meters"
        self.decisions = f"{self.prefix}decisions"
        self.shares = f"{self.prefix}shares"

    @property
    def counts(self) -> str:
        return f"{self.prefix}counts"

    @property
    def counts_in_transit(self) -> str:
        return f"{self.prefix}counts-in-transit"

    def last_flush(self, worker: str) -> str:
        return f"{self.prefix}last-flush:{worker}"

    def watched_calls(self, carrier: str, action: str, day: int) -> str:
        return f"{self.prefix}watched-calls:{day}:{carrier}:{action}"

    @staticmethod
    def distinct_calls(watched_calls: str, key_id: int) -> str:
        return f"{watched_calls}:{key_id}"

    def nonce(self, digest: str) -> str:
        return f"{self.prefix}nonce:{digest}"

    def bounded_hash(self, name: str) -> str:
        return f"{self.prefix}{name}"

    def bounded_hash_order(self, name: str) -> str:
        return f"{self.prefix}{name}:order"
