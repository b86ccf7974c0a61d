"""Who may see and change what. Every page of a client is reached through `admit`."""

from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from portal.models import Membership
from ratelimits.models import Account, Client, Environment


@dataclass(frozen=True)
class Visit:
    """A member, looking at one account. Views find everything they show by starting from here."""

    membership: Membership
    account: Account
    memberships: list[Membership]  # in every client
    environments: list[str]  # in which this client has an account

    @property
    def client(self) -> Client:
        return self.account.client

    @property
    def is_owner(self) -> bool:
        return self.membership.role == Membership.Role.OWNER

    @property
    def is_sandbox(self) -> bool:
        return self.account.environment == Environment.SANDBOX

    @property
    def is_approved_for_live(self) -> bool:
        return self.client.live_approved and Environment.LIVE in self.environments

    def url(self, name: str, *args: object, environment: str = "") -> str:
        return reverse(
            f"l2b_portal:{name}", args=[self.client.code, environment or self.account.environment, *args]
        )


def memberships_of(request: HttpRequest) -> list[Membership]:
    own = Membership.objects.filter(user=request.user.pk).select_related("client", "user")
    return list(own.order_by("client__name", "client"))


def admit(request: HttpRequest, client: str, environment: str | None, *, to_change: bool) -> Visit:
    """Let a member in: an owner to do anything, a viewer to look. Being staff counts for nothing.

    Another client's pages are answered like those of no client, so that codes cannot be discovered.
    With no `environment`, it is live once that is approved.
    """
    memberships = memberships_of(request)
    membership = next((own for own in memberships if own.client.code == client), None)
    if membership is None:
        raise Http404
    accounts = {own.environment: own for own in membership.client.accounts.select_related("plan")}
    if environment is None:
        is_live = membership.client.live_approved and Environment.LIVE in accounts
        environment = Environment.LIVE if is_live else Environment.SANDBOX
    if environment not in accounts:
        raise Http404
    visit = Visit(membership, accounts[environment], memberships, list(accounts))
    if to_change and not visit.is_owner:
        raise PermissionDenied(_("Only an owner can do this, and you are a viewer. Ask one of your owners."))
    return visit
