"""Mailing a client's owners when one of its channels is disabled, since it may have no other."""

from typing import Any

from django.dispatch import receiver

from portal.mail import send
from portal.models import Membership
from webhooks import channels, wording
from webhooks.mailer import mail_is_set_up
from webhooks.models import Channel
from webhooks.signals import channel_disabled
from webhooks.transports.mail import compose


@receiver(channel_disabled)
def mail_the_owners(channel: Channel, **signal: Any) -> None:
    if channel.client and mail_is_set_up():
        owners = Membership.objects.filter(client=channel.client, role=Membership.Role.OWNER)
        addresses = {getattr(m.user, m.user.get_email_field_name(), "") for m in owners if m.user.is_active}
        message = wording.disabled(channels.failure_report(channel))
        for address in filter(None, addresses):
            send(compose([message], channel.language, address))
