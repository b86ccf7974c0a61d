"""What a worker remembers about a key and its account."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ratelimits.core.addresses import Networks, client_address
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.errors import Error, Refusal
from ratelimits.limits.meters import Meter
from ratelimits.models import Limits


@dataclass
class Caller:
    key_id: int
    digest: str = field(repr=False)  # of the secret
    expires_at: float | None
    account_id: int
    client_id: int
    client: str  # the client's code
    environment: str
    is_sandbox: bool
    suspended: bool
    live_approved: bool
    scopes: list[str]
    allowed_ips: list[str]
    upstream_headers: dict[str, str] = field(repr=False)
    limits: Limits
    has_unreadable_secrets: bool = False
    reuse_pool: str = ""  # it changes whenever an account joins, leaves or is edited

    # Made on first use: a reload builds every caller, and most are idle.

    @cached_property
    def redis_keys(self) -> AccountKeys:
        return AccountKeys(self.account_id)

    @cached_property
    def meter(self) -> Meter:
        return Meter(self.redis_keys, self.key_id, self.limits)

    @cached_property
    def _networks(self) -> Networks:
        return Networks(self.allowed_ips)

    def check_address(self, meta: Mapping[str, Any]) -> None:
        if self.allowed_ips and (address := client_address(meta)) not in self._networks:
            raise Refusal(
                Error.IP_DENIED,
                f"Calls from {address} are not allowed for this key. Ask for the address to be added.",
            )

    def check_access(self, scope: str) -> None:
        if self.suspended:
            raise Refusal(Error.CLIENT_SUSPENDED, "This client is suspended. Contact your account manager.")
        if not (self.live_approved or self.is_sandbox):
            raise Refusal(
                Error.LIVE_NOT_APPROVED, "Live access is not approved. Use a sandbox key, or ask to go live."
            )
        if scope and self.scopes and scope not in self.scopes:
            raise Refusal(Error.SCOPE_DENIED, f"This call needs the scope '{scope}'. Ask for it to be added.")
