"""Notices are written in the caller's transaction, so they are sent if and only if it commits."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import orjson
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from ratelimits.core import bulk
from webhooks import wakeup
from webhooks.events import Event
from webhooks.models import Channel, Delivery, Occasion


@transaction.atomic(savepoint=False)
def enqueue(events: Iterable[Event]) -> int:
    """Queue the events for the channels that hear them, in three queries. Returns how many deliveries."""
    events = list(events)
    if not events:
        return 0
    clients = {event.client.pk for event in events if event.client}
    owned: defaultdict[int | None, list[Channel]] = defaultdict(list)
    listening = Channel.objects.listening().filter(Q(client=None) | Q(client__in=clients))
    for channel in listening.only("client", "environment", "events"):
        owned[channel.client_id].append(channel)

    heard = []
    for event in events:
        ops = owned[None] if event.to_ops else []
        own = owned[event.client.pk] if event.client and event.to_client else []
        audience = [
            c for c in ops + own if event.environment in (None, c.environment) and c.hears(event.type)
        ]
        if audience:
            heard.append((event, audience))
    fresh = _first_occasions({event.once for event, _ in heard if event.once})
    news = []
    for event, audience in heard:
        if not event.once or event.once in fresh:
            fresh.discard(event.once)
            news.append((event, audience))
    return _write(news)


@transaction.atomic(savepoint=False)
def enqueue_for(channel: Channel, event: Event) -> Delivery:
    """Queue an event for this channel alone, whatever it has chosen to hear."""
    _write([(event, [channel])])
    return channel.deliveries.latest("pk")


def _first_occasions(keys: set[str]) -> set[str]:
    if not keys:
        return keys
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {Occasion._meta.db_table} (key, at) SELECT unnest(%s::text[]), %s "
            "ON CONFLICT DO NOTHING RETURNING key",
            [sorted(keys), timezone.now()],
        )
        return {key for (key,) in cursor.fetchall()}


def _write(news: Sequence[tuple[Event, Sequence[Channel]]]) -> int:
    now = timezone.now()
    rows = []
    for event, channels in news:
        notification_id = _new_id(now)
        cid = event.client.code if event.client else None
        body = {"type": event.type, "notificationId": notification_id, "cid": cid, "data": event.data}
        row = {
            "notification_id": notification_id,
            "type": event.type,
            "body": orjson.dumps(body).decode(),
            "created_at": now,
            "due_at": now,
        }
        rows += [row | {"channel_id": channel.pk} for channel in channels]
    if rows:
        bulk.insert(Delivery, rows)
        transaction.on_commit(wakeup.ring)
    return len(rows)


def _new_id(now: datetime) -> str:
    # Thousands share a millisecond, and a receiver would drop one whose id it had seen.
    return f"{now:%Y%m%d%H%M%S}{now.microsecond // 1000:03}{secrets.token_hex(7).upper()}"
