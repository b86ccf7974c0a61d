from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from l2b.admin.pages import LargeTable
from l2b.admin.read_only import ReadOnly
from l2b.admin.transfer import Transferable
from l2b.audit import entries as audit
from l2b.bookings import ledger
from l2b.models import Booking, BookingAttempt, Carrier
from l2b.models.carriers import normalise_code
from l2b.transfer.bookings import Bookings
from ratelimits.models import Account

MOST_NAMED = 1000


def _note(action: str, bookings: QuerySet[Any]) -> None:
    if count := bookings.count():
        named = bookings.values_list("account__client__code", "account__environment", "reference")
        first = [" ".join(words) for words in named[:MOST_NAMED]]
        subject = first[0] if count == 1 else f"{first[0]} and {count - 1:,} more"
        audit.note(Booking, action, subject, {"bookings": first})


class BookingForm(forms.ModelForm[Booking]):
    def clean_carrier(self) -> str:
        code = normalise_code(self.cleaned_data["carrier"])
        if code and not Carrier.objects.filter(code=code).exists():
            raise forms.ValidationError(f"There is no carrier {code}.")
        return code


@admin.register(Booking)
class BookingAdmin(LargeTable, Transferable, admin.ModelAdmin[Booking]):
    """Ops add and void entries. Nothing is edited or deleted."""

    form = BookingForm
    table = Bookings()
    list_display = ["reference", "account", "carrier", "booked_at", "cancelled_at", "voided_at"]
    list_filter = ["account__environment"]
    search_fields = ["reference"]
    search_help_text = "A whole reference, or a client's code."
    sortable_by = ["booked_at"]
    autocomplete_fields = ["account"]
    actions = ["void"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Booking]:
        return super().get_queryset(request).prefetch_related("account__client")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        if not (text := search_term.strip()):
            return queryset, False
        # References are indexed within each account, so naming every account spares reading the table.
        ids = Account.objects.values_list("pk", flat=True)
        by_reference = Q(account__in=list(ids), reference__in={text, text.upper(), text.lower()})
        by_client = Q(account__in=list(ids.filter(client__code__icontains=text)))
        return queryset.filter(by_reference | by_client), False

    def get_fields(self, request: HttpRequest, obj: Booking | None = None) -> Any:
        return self.list_display if obj else ["account", "reference", "carrier", "booked_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("l2b.add_booking")

    def has_void_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("l2b.change_booking")

    def save_model(self, request: HttpRequest, obj: Booking, form: Any, change: bool) -> None:
        ledger.record([ledger.Entry(obj.account_id, obj.reference, obj.carrier, obj.booked_at)])
        obj.pk = obj.account.bookings.get(reference=obj.reference).pk
        _note("created", Booking.objects.filter(pk=obj.pk))

    @admin.action(description="Void selected bookings", permissions=["void"])
    @transaction.atomic
    def void(self, request: HttpRequest, bookings: QuerySet[Booking]) -> None:
        _note("voided", bookings.filter(voided_at=None))
        self.message_user(request, f"Voided {ledger.void(bookings)}. They no longer count.")


@admin.register(BookingAttempt)
class BookingAttemptAdmin(ReadOnly, admin.ModelAdmin[BookingAttempt]):
    """Payments whose outcome never arrived. Ask the supplier, then say which way each went."""

    list_display = ["__str__", "account", "carrier", "started_at"]
    list_select_related = ["account__client"]
    search_fields = ["=reference", "account__client__code"]
    actions = ["mark_paid", "mark_unpaid"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[BookingAttempt]:
        return BookingAttempt.objects.outcome_unknown().order_by("started_at")

    def has_resolve_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("l2b.change_bookingattempt")

    @admin.action(description="These were paid: record the bookings", permissions=["resolve"])
    @transaction.atomic
    def mark_paid(self, request: HttpRequest, attempts: QuerySet[BookingAttempt]) -> None:
        if unnamed := attempts.filter(reference="").count():
            advice = f"{unnamed} had no reference. Add those bookings by hand, then dismiss the attempts."
            self.message_user(request, advice, messages.WARNING)
        named = attempts.exclude(reference="")
        entries = [ledger.Entry.of(attempt) for attempt in named]
        _note("marked paid", named)
        ledger.record(entries)
        self.message_user(request, f"Recorded {len(entries)}.")

    @admin.action(description="Dismiss: record no booking", permissions=["resolve"])
    @transaction.atomic
    def mark_unpaid(self, request: HttpRequest, attempts: QuerySet[BookingAttempt]) -> None:
        _note("dismissed", attempts)
        self.message_user(request, f"Dismissed {attempts.delete()[0]}.")
