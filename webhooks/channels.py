"""What an owner can do with a channel. Each raises ValidationError with words for that owner.

None of them waits for a receiver or a broker: what they send goes through the outbox.
"""

import secrets
from datetime import timedelta
from typing import Any

from django.core import signing
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from ratelimits.models import Client
from webhooks import outbox, targets, wakeup, wording
from webhooks.conf import conf
from webhooks.events import Event
from webhooks.mailer import mail_is_set_up
from webhooks.models import Channel, Delivery, Occasion
from webhooks.no_mail import NOT_SET_UP

SECRET_OVERLAP = timedelta(hours=24)
# Per client, so that nobody can use the site to flood a stranger.
MOST_PER_HOUR = {"confirmations": 10, "tests": 60, "resends": 1000}


def add_channel(client: Client, environment: str, kind: str, target: str, **settings: Any) -> Channel:
    """Add a channel for a partner. `settings` may be `secret`, `keyword`, `language` and `events`."""
    channel = Channel(client=client, environment=environment, kind=kind, target=target.strip(), **settings)
    channel.awaits_confirmation = kind == Channel.Kind.EMAIL
    channel.full_clean()
    with transaction.atomic():
        _lock(client)
        if client.channels.filter(environment=environment).count() >= conf.max_channels:
            raise ValidationError(
                f"An environment has at most {conf.max_channels} channels. Remove one first."
            )
        refuse_repeat(channel)
        channel.save()
        if channel.awaits_confirmation:
            send_confirmation(channel)
    return channel


def refuse_repeat(channel: Channel) -> None:
    # Targets are encrypted, so no constraint can compare them.
    others = Channel.objects.filter(client=channel.client, environment=channel.environment, kind=channel.kind)
    if channel.target in others.exclude(pk=channel.pk).values_list("target", flat=True):
        raise ValidationError({"target": "There is already such a channel."})


@transaction.atomic
def send_confirmation(channel: Channel) -> Delivery:
    if not channel.awaits_confirmation:
        raise ValidationError("This channel needs no confirmation.")
    _spend(channel, "confirmations")
    return _tell(channel, wording.CONFIRM)


def channel_to_confirm(token: str) -> Channel:
    try:
        lifetime = timedelta(days=wording.CONFIRMATION_DAYS)
        return Channel.objects.get(pk=signing.loads(token, salt=wording.CONFIRMATION_SALT, max_age=lifetime))
    except (signing.BadSignature, Channel.DoesNotExist):
        raise ValidationError("This link has expired or is not complete. Ask for a new one.") from None


def confirm(channel: Channel) -> None:
    channel.awaits_confirmation = False
    channel.save(update_fields=["awaits_confirmation"])


@transaction.atomic
def send_test(channel: Channel) -> Delivery:
    _require_listening(channel)
    _spend(channel, "tests")
    return _tell(channel, wording.TEST)


@transaction.atomic
def resend(delivery: Delivery) -> None:
    """Send it again now, with the same notificationId and a fresh set of retries."""
    _require_listening(delivery.channel)
    _spend(delivery.channel, "resends")
    Delivery.objects.filter(pk=delivery.pk).update(
        status=Delivery.Status.PENDING, due_at=timezone.now(), tries=0, resends=F("resends") + 1
    )
    transaction.on_commit(wakeup.ring)


def rotate_secret(channel: Channel, overlap: timedelta = SECRET_OVERLAP) -> str:
    """Returns the new secret. During the overlap, a webhook is signed with the old one too."""
    if channel.kind != Channel.Kind.WEBHOOK:
        raise ValidationError("Only a webhook has a secret that can be rotated here.")
    channel.previous_secret, channel.previous_secret_until = channel.secret, timezone.now() + overlap
    channel.secret = targets.new_secret()
    channel.save(update_fields=["secret", "previous_secret", "previous_secret_until"])
    return str(channel.secret)


@transaction.atomic
def disable(channel: Channel) -> None:
    """What was waiting is marked as failed, and can be resent later."""
    channel.disabled_at = timezone.now()
    channel.save(update_fields=["disabled_at"])
    channel.deliveries.pending().update(status=Delivery.Status.FAILED, due_at=None)


def enable(channel: Channel) -> None:
    channel.disabled_at, channel.failing_since, channel.failures, channel.last_error = None, None, 0, ""
    channel.save(update_fields=["disabled_at", "failing_since", "failures", "last_error"])


def failure_report(channel: Channel) -> dict[str, Any]:
    """The data of the event that says the channel was disabled."""
    return _identity(channel) | {
        "kind": channel.kind,
        "target": channel.shown_target,
        "error": channel.last_error,
    }


def _tell(channel: Channel, event_type: str) -> Delivery:
    return outbox.enqueue_for(channel, Event(event_type, _identity(channel), channel.client))


def _identity(channel: Channel) -> dict[str, Any]:
    code = channel.client.code if channel.client else None
    return {"clientCode": code, "environment": channel.environment, "channelId": channel.pk}


def _require_listening(channel: Channel) -> None:
    if channel.disabled_at:
        raise ValidationError("This channel is disabled. Enable it first.")
    if channel.kind == Channel.Kind.EMAIL and not mail_is_set_up():
        raise ValidationError(NOT_SET_UP)
    if channel.awaits_confirmation:
        raise ValidationError("This address is not confirmed yet. Open the link that was mailed to it.")


def _spend(channel: Channel, what: str) -> None:
    if channel.client:
        _lock(channel.client)
        now, prefix = timezone.now(), f"{what}:{channel.client.pk}:"
        recent = Occasion.objects.filter(key__startswith=prefix, at__gt=now - timedelta(hours=1))
        if recent.count() >= MOST_PER_HOUR[what]:
            raise ValidationError(f"At most {MOST_PER_HOUR[what]} {what} are sent in an hour. Try later.")
        Occasion.objects.create(key=prefix + secrets.token_hex(8), at=now)


def _lock(client: Client) -> None:
    Client.objects.select_for_update(no_key=True).only("pk").get(pk=client.pk)
