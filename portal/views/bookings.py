"""The ledger and the monthly statement, as their partner sees them."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils.translation import gettext_lazy as _

from l2b import statements
from portal.views.base import ClientView, Page


class Bookings(Page):
    template_name = "portal/bookings.html"
    section = "bookings"
    title = _("Bookings")
    lead = _(
        "Paid orders as we recorded them. Each adds to your search allowance and to its carrier's orders."
    )

    def content(self) -> dict[str, Any]:
        bookings = self.account.bookings.order_by("-booked_at", "-pk")
        if sought := self.request.GET.get("reference", "").replace("\0", "").strip():
            bookings = bookings.filter(reference__icontains=sought)
        return {"page": self.paginate(bookings), "sought": sought}


class OfStatement(ClientView):
    section = "statement"

    def load(self) -> None:
        self.months = statements.months()
        by_name = {f"{month:%Y-%m}": month for month in self.months}
        name = self.request.GET.get("month") or next(iter(by_name))
        if name not in by_name:
            raise Http404
        self.statement = statements.for_account(self.account, by_name[name])


class Statement(OfStatement, Page):
    template_name = "portal/statement.html"
    title = _("Statement")
    lead = _("Your searches and bookings in a calendar month, in UTC, as of the last evaluation.")

    def content(self) -> dict[str, Any]:
        return {"statement": self.statement, "months": self.months}


class StatementFile(OfStatement):
    def get(self, request: HttpRequest) -> HttpResponseBase:
        name = f"{self.visit.client.code}-{self.account.environment}-{self.statement.month:%Y-%m}"
        return statements.as_csv(name, [self.statement])
