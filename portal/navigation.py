"""The side bar."""

from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from portal.access import Visit
from ratelimits.models import Environment

SECTIONS: dict[StrOrPromise, dict[str, StrOrPromise]] = {
    "": {
        "overview": _("Overview"),
        "dimensions": _("Dimensions"),
        "shedding": _("Shedding"),
        "bookings": _("Bookings"),
        "statement": _("Statement"),
    },
    _("Integration"): {"keys": _("Keys"), "channels": _("Notifications"), "rehearsal": _("Rehearsal")},
    _("Account"): {"requests": _("Requests"), "team": _("Team")},
    _("Documentation"): {"guide": _("Guide"), "reference": _("API reference"), "changelog": _("Changelog")},
}
SANDBOX_ONLY = {"rehearsal"}


class Link(NamedTuple):
    name: str
    label: StrOrPromise
    url: str
    is_current: bool


def sections(visit: Visit, current: str) -> list[tuple[StrOrPromise, list[Link]]]:
    def links(labels: dict[str, StrOrPromise]) -> list[Link]:
        shown = (name for name in labels if visit.is_sandbox or name not in SANDBOX_ONLY)
        return [Link(name, labels[name], visit.url(name), name == current) for name in shown]

    return [(heading, links(labels)) for heading, labels in SECTIONS.items()]


def environments(visit: Visit, current: str) -> list[Link]:
    """The same section in each environment. Without a live account, the way to ask for one."""

    def link(environment: str, label: StrOrPromise) -> Link:
        is_current = environment == visit.account.environment
        section = current if is_current or current not in SANDBOX_ONLY else "overview"
        exists = environment in visit.environments
        url = visit.url(section, environment=environment) if exists else visit.url("requests")
        return Link(environment, label, url, is_current)

    return [link(Environment.SANDBOX, _("Sandbox")), link(Environment.LIVE, _("Live"))]
