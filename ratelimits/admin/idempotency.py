from typing import Any

import orjson
from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect

from ratelimits.models.idempotency import IdempotencyRecord, resolved


class RealResponseForm(forms.ModelForm[IdempotencyRecord]):
    http_status = forms.IntegerField(label="HTTP status", min_value=200, max_value=599, initial=200)
    content_type = forms.RegexField(r"\A[ -~]+\Z", max_length=200, initial="application/json")
    response_body = forms.CharField(widget=forms.Textarea(attrs={"cols": 80}), required=False)
    was_paid = forms.BooleanField(label="A successful payment: record its booking", required=False)

    def clean(self) -> None:
        values = self.cleaned_data
        if values.get("was_paid") and values.get("http_status", 200) >= 300:
            self.add_error("was_paid", "A payment that succeeded has a 2xx status.")
        if "json" in values.get("content_type", "").lower() and values.get("http_status") != 204:
            try:
                orjson.loads(values.get("response_body", ""))
            except orjson.JSONDecodeError as error:
                self.add_error("response_body", f"This is not JSON: {error}.")


@admin.register(IdempotencyRecord)
class IdempotencyRecordAdmin(admin.ModelAdmin[IdempotencyRecord]):
    """Calls whose outcome never arrived. Stored responses hold passengers' details, and are never shown."""

    form = RealResponseForm
    list_display = ["key", "key_at_the_supplier", "account", "endpoint", "started_at"]
    list_filter = ["account__environment"]
    list_select_related = ["account__client"]
    search_fields = ["key", "upstream_key", "account__client__code"]
    readonly_fields = ["key", "key_at_the_supplier", "account", "endpoint", "started_at"]
    actions = ["free", "store_response"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[IdempotencyRecord]:
        return IdempotencyRecord.objects.outcome_unknown().order_by("started_at")

    def key_at_the_supplier(self, record: IdempotencyRecord) -> str:
        return record.upstream_key or record.key

    def get_fieldsets(self, request: HttpRequest, obj: IdempotencyRecord | None = None) -> Any:
        call = (None, {"fields": self.readonly_fields})
        response = {
            "description": "If the call took effect, enter what the supplier answered. Every retry with this "
            "key then gets it, and it cannot be changed. If it did not, free the key from the list instead.",
            "fields": ["http_status", "content_type", "response_body", "was_paid"],
        }
        return [call, ("The real response", response)] if self.has_change_permission(request) else [call]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: IdempotencyRecord | None = None) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": "Idempotent calls whose outcome is unknown"})

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context.update(title="Resolve an unknown outcome", show_save_and_continue=False)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: IdempotencyRecord, form: Any, change: bool) -> None:
        values = form.cleaned_data
        is_first = IdempotencyRecord.objects.filter(pk=obj.pk).answer(
            values["http_status"], {"Content-Type": values["content_type"]}, values["response_body"].encode()
        )
        if is_first and values["was_paid"]:
            if any(acted for _, acted in resolved.send(IdempotencyRecord, record=obj, was_paid=True)):
                self.message_user(request, "Its booking is recorded.")
            else:
                advice = (
                    "No booking was recorded: this call has no open attempt that names one. Check Bookings."
                )
                self.message_user(request, advice, messages.WARNING)

    def response_change(self, request: HttpRequest, obj: IdempotencyRecord) -> HttpResponse:
        self.message_user(request, f"Resolved. A retry with the key “{obj}” now gets a stored response.")
        return self.response_post_save_change(request, obj)

    @admin.action(description="These took no effect: free the keys", permissions=["change"])
    @transaction.atomic
    def free(self, request: HttpRequest, records: QuerySet[IdempotencyRecord]) -> None:
        self.log_deletions(request, records)
        for record in records:
            resolved.send(IdempotencyRecord, record=record, was_paid=False)
        freed = IdempotencyRecord.objects.filter(pk__in=records.values("pk")).free()
        self.message_user(request, f"Freed {freed}. A retry now runs the call.")

    @admin.action(description="This took effect: store the real response", permissions=["change"])
    def store_response(
        self, request: HttpRequest, records: QuerySet[IdempotencyRecord]
    ) -> HttpResponseRedirect | None:
        if len(records) != 1:
            self.message_user(request, "Each call has its own response. Select one.", messages.WARNING)
            return None
        return redirect(f"{self.admin_site.name}:l2b_ratelimits_idempotencyrecord_change", records[0].pk)
