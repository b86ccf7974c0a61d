"""Searches that are shed for an airline's contract. A client sees only its own figures, and the limit."""

import time
from typing import Any

from django.utils.translation import gettext_lazy as _

from l2b import usage
from portal.views.base import Page


class Shedding(Page):
    template_name = "portal/shedding.html"
    section = "shedding"
    title = _("Shedding")
    lead = _(
        "An airline allows only so many looks for each paid order. When it has no room for more, some "
        "searches of those who are over that limit are shed."
    )
    refresh_seconds = 3

    def content(self) -> dict[str, Any]:
        ended = self.account.episodes.exclude(ended_at=None).order_by("-ended_at", "-pk")
        return {
            "episodes": usage.open_episodes(self.account.pk, time.time()),
            "page": self.paginate(
                ended.values("carrier__code", "warned_at", "ended_at", "looks", "paid_orders")
            ),
        }
