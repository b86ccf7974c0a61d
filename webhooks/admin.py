from collections.abc import Callable, Iterable
from typing import Any

import orjson
from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from webhooks import channels, events
from webhooks.models import Attempt, Channel, Delivery

CREDENTIALS = ("target", "secret")


def _each(request: HttpRequest, rows: Iterable[Any], act: Callable[[Any], object], done: str) -> None:
    count = 0
    for row in rows:
        try:
            act(row)
            count += 1
        except ValidationError as error:
            messages.error(request, f"{row}: {' '.join(error.messages)}")
    if count:
        messages.success(request, done.format(count))


def _reveal_secret(request: HttpRequest, channel: Channel) -> None:
    words = "The signing secret of the {} is <code>{}</code>. Copy it now: it is not shown again."
    messages.warning(request, format_html(words, channel, channel.secret))


class ChannelForm(forms.ModelForm[Channel]):
    """A URL or a secret can be replaced, but is never shown."""

    target = forms.CharField(
        widget=forms.TextInput({"class": "vTextField"}),
        help_text="A webhook's URL, an email address, or a DingTalk robot's URL.",
    )
    secret = forms.CharField(
        required=False,
        widget=forms.TextInput({"class": "vTextField", "autocomplete": "off"}),
        help_text="A webhook gets one made for it. For a DingTalk robot that signs, its SEC… secret.",
    )
    events = forms.MultipleChoiceField(
        required=False,
        choices=lambda: events.choices(for_ops=True),
        widget=forms.CheckboxSelectMultiple,
        help_text="Choose none to hear them all.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in CREDENTIALS:
            if self.initial.pop(name, None):
                self.fields[name].required = False
                self.fields[name].widget.attrs["placeholder"] = "Hidden. Type a new one to replace it."

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        for name in CREDENTIALS:
            if values.get(name) == "":
                values[name] = getattr(self.instance, name)
        identity = ("client", "environment", "kind", "target")
        given = {name: values.get(name, getattr(self.instance, name)) for name in identity}
        channels.refuse_repeat(Channel(pk=self.instance.pk, **given))
        return values


class HealthFilter(admin.SimpleListFilter):
    title = parameter_name = "health"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("failing", "Failing"), ("disabled", "Disabled")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        choices = {"failing": queryset.failing(), "disabled": queryset.exclude(disabled_at=None)}
        return choices.get(self.value() or "", queryset)


@admin.register(Channel)
class ChannelAdmin(admin.ModelAdmin[Channel]):
    form = ChannelForm
    list_display = ["__str__", "sends_to", "language", "status", "problem", "log"]
    list_filter = [HealthFilter, "kind", "environment"]
    list_select_related = ["client"]
    search_fields = ["client__code"]
    autocomplete_fields = ["client"]
    actions = ["send_test", "rotate_secret", "enable", "disable"]

    def get_readonly_fields(self, request: HttpRequest, obj: Channel | None = None) -> list[str]:
        # A channel's log must not pass to another client.
        return ["client", "environment", "kind", "sends_to", "status", "problem", "log"] if obj else []

    def get_fields(self, request: HttpRequest, obj: Channel | None = None) -> Any:
        # A view-only page prints values without their widgets.
        secret = CREDENTIALS if obj is None or self.has_change_permission(request, obj) else ()
        first = self.get_readonly_fields(request, obj) or ["client", "environment", "kind"]
        return [*first, *secret, "keyword", "language", "events"]

    def save_model(self, request: HttpRequest, obj: Channel, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if not change and obj.kind == Channel.Kind.WEBHOOK and "secret" not in form.changed_data:
            _reveal_secret(request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # The log goes with its channel. Django would list every row of it.
        return [str(channel) for channel in objs], {"channels, with their logs": len(objs)}, set(), []

    def sends_to(self, channel: Channel) -> str:
        return channel.shown_target

    def log(self, channel: Channel) -> str:
        page = reverse(f"{self.admin_site.name}:l2b_webhooks_delivery_changelist")
        return format_html('<a href="{}?channel__id__exact={}">Deliveries</a>', page, channel.pk)

    @admin.action(description="Send a test", permissions=["change"])
    def send_test(self, request: HttpRequest, queryset: QuerySet[Channel]) -> None:
        _each(request, queryset, channels.send_test, "Queued {} test(s). The deliveries show how they went.")

    @admin.action(description="Rotate the signing secret", permissions=["change"])
    def rotate_secret(self, request: HttpRequest, queryset: QuerySet[Channel]) -> None:
        def rotate(channel: Channel) -> None:
            channels.rotate_secret(channel)
            _reveal_secret(request, channel)

        _each(request, queryset, rotate, "Rotated {} secret(s). The old ones also sign for 24 hours.")

    @admin.action(description="Enable", permissions=["change"])
    def enable(self, request: HttpRequest, queryset: QuerySet[Channel]) -> None:
        _each(request, queryset, channels.enable, "Enabled {} channel(s).")

    @admin.action(description="Disable", permissions=["change"])
    def disable(self, request: HttpRequest, queryset: QuerySet[Channel]) -> None:
        _each(request, queryset, channels.disable, "Disabled {} channel(s).")


class Attempts(admin.TabularInline[Attempt, Delivery]):
    model = Attempt
    fields = ["at", "milliseconds", "error"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True  # whoever may see the delivery


@admin.register(Delivery)
class DeliveryAdmin(admin.ModelAdmin[Delivery]):
    list_display = ["created_at", "title", "channel", "status", "tries", "due_at"]
    list_filter = ["status", "channel__kind"]
    list_select_related = ["channel__client"]
    search_fields = ["=notification_id", "channel__client__code"]
    show_full_result_count = False
    fields = ["title", "channel", "notification_id", "created_at", "status", "due_at", "payload"]
    inlines = [Attempts]
    actions = ["resend"]

    def payload(self, delivery: Delivery) -> str:
        indented = orjson.dumps(orjson.loads(delivery.body), option=orjson.OPT_INDENT_2).decode()
        return format_html('<pre style="white-space: pre-wrap; margin: 0; padding: 0">{}</pre>', indented)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_resend_permission(self, request: HttpRequest) -> bool:
        return super().has_change_permission(request)

    @admin.action(description="Send again", permissions=["resend"])
    def resend(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> None:
        rows = queryset.select_related("channel__client").order_by("pk")
        _each(request, rows, channels.resend, "Queued {} notice(s) again.")
