"""Where notices go, and what became of each."""

from typing import Any

import orjson
from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from portal.views.base import Action, Change, ClientView, Page
from ratelimits.models import Account
from webhooks import channels, events
from webhooks.models import Channel


def _channels_of(account: Account) -> QuerySet[Channel]:
    return account.client.channels.filter(environment=account.environment).order_by("pk")


class Channels(Page):
    template_name = "portal/channels.html"
    section = "channels"
    title = _("Notifications")
    lead = _("Hear of a WARNING before it becomes CONTROL, by webhook, email or DingTalk.")

    def content(self) -> dict[str, Any]:
        return {"channels": _channels_of(self.account)}


class EventsForm(forms.Form):
    language = forms.ChoiceField(
        label=_("Language"), choices=events.Language.choices, help_text=_("For email and DingTalk.")
    )
    events = forms.MultipleChoiceField(
        label=_("Events"),
        choices=lambda: events.choices(for_ops=False),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Choose none to hear them all."),
    )


class ChannelForm(EventsForm):
    kind = forms.ChoiceField(
        label=_("Kind"), choices=Channel.Kind.choices, initial=Channel.Kind.WEBHOOK, widget=forms.RadioSelect
    )
    target = forms.CharField(label=_("URL or email address"))
    secret = forms.CharField(
        label=_("Signing secret"),
        required=False,
        max_length=200,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text=_("A DingTalk robot's, which starts with SEC. For a webhook, leave it empty to get one."),
    )
    keyword = forms.CharField(
        label=_("Keyword"),
        required=False,
        max_length=64,
        help_text=_("For a DingTalk robot in keyword mode."),
    )
    field_order = ["kind", "target", "secret", "keyword"]


class OfChannel(ClientView):
    section = "channels"

    def load(self) -> None:
        self.channel = get_object_or_404(_channels_of(self.account), pk=self.kwargs["channel"])

    def get_success_url(self) -> str:
        return self.visit.url("channel", self.channel.pk)


class AddChannel(Change):
    section = "channels"
    form_class = ChannelForm
    title = _("Add a channel")
    submit = _("Add channel")

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        channel = channels.add_channel(self.visit.client, self.account.environment, **values)
        if channel.kind == Channel.Kind.WEBHOOK:
            advice = gettext(
                "Check each `webhook-signature` header with it, using any Standard Webhooks library."
            )
            return self.show_once(gettext("Your webhook's signing secret"), channel.secret, advice)
        if channel.awaits_confirmation:
            return self.done(_("The address gets notices once the link that we mail to it is opened."))
        return self.done(_("The channel is added. Send it a test."))


class ChannelLog(OfChannel, Page):
    template_name = "portal/channel.html"
    title = _("Delivery log")
    refresh_seconds = 2

    def content(self) -> dict[str, Any]:
        deliveries = self.channel.deliveries.prefetch_related("attempts").order_by("-pk")
        return {"channel": self.channel, "page": self.paginate(deliveries)}


class OfDelivery(OfChannel):
    def load(self) -> None:
        super().load()
        self.delivery = get_object_or_404(self.channel.deliveries, pk=self.kwargs["delivery"])


class DeliveryDetail(OfDelivery, Page):
    template_name = "portal/delivery.html"
    title = _("Delivery")

    def content(self) -> dict[str, Any]:
        body = orjson.dumps(orjson.loads(self.delivery.body), option=orjson.OPT_INDENT_2).decode()
        return {"channel": self.channel, "delivery": self.delivery, "body": body}


class Resend(OfDelivery, Action):
    def perform(self) -> str:
        channels.resend(self.delivery)
        return gettext("It is on its way again, with the same notificationId.")


class SendTest(OfChannel, Action):
    def perform(self) -> str:
        channels.send_test(self.channel)
        return gettext("A test is on its way. It appears in the log below.")


class SendConfirmation(OfChannel, Action):
    def perform(self) -> str:
        channels.send_confirmation(self.channel)
        return gettext("A new link is on its way.")


class EnableChannel(OfChannel, Action):
    def perform(self) -> str:
        channels.enable(self.channel)
        return gettext("The channel is enabled.")


class DisableChannel(OfChannel, Action):
    def perform(self) -> str:
        channels.disable(self.channel)
        return gettext("The channel is disabled, and gets no notices.")


class EditChannel(OfChannel, Change):
    form_class = EventsForm
    title = _("Choose what the channel hears")
    submit = _("Save")

    def get_initial(self) -> dict[str, Any]:
        return {"language": self.channel.language, "events": self.channel.events}

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        self.channel.language, self.channel.events = values["language"], values["events"]
        self.channel.save(update_fields=list(values))
        return self.done(_("The channel is changed."))


class RotateSecret(OfChannel, Change):
    title = _("Rotate the signing secret")
    warning = _(
        "For the next 24 hours each notice is signed with both secrets, and then with the new one only."
    )
    submit = _("Rotate secret")

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        secret = channels.rotate_secret(self.channel)
        return self.show_once(gettext("Your webhook's new signing secret"), secret, str(self.warning))


class RemoveChannel(OfChannel, Change):
    title = _("Remove the channel")
    warning = _("Its delivery log goes with it, and so does anything that is still waiting to be sent.")
    submit = _("Remove channel")
    is_destructive = True

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        self.channel.delete()
        return self.done(_("The channel is removed."), then=self.visit.url("channels"))
