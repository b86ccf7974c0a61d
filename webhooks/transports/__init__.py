"""One module for each kind of channel. They run in sender threads, and never touch the database."""

from webhooks.models import Channel
from webhooks.transports.base import Transport
from webhooks.transports.dingtalk import DingTalk
from webhooks.transports.mail import Mail
from webhooks.transports.webhook import Webhook

TRANSPORTS: dict[str, type[Transport]] = {
    Channel.Kind.WEBHOOK: Webhook,
    Channel.Kind.EMAIL: Mail,
    Channel.Kind.DINGTALK: DingTalk,
}
