"""Signed as Standard Webhooks, except that only 200 is success."""

from datetime import UTC, datetime

import standardwebhooks

from webhooks.models import Channel
from webhooks.transports.base import Failure, Parcel, Transport, Verdict
from webhooks.transports.http import Receiver


class Webhook(Transport):
    most_per_turn = 1000

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self.receiver = Receiver(channel.target)
        self.signers = [standardwebhooks.Webhook(secret) for secret in channel.secrets_at(datetime.now(UTC))]

    def send(self, parcel: Parcel) -> None:
        (delivery,) = parcel
        now, notice = datetime.now(UTC), delivery.notification_id
        headers = {
            "webhook-id": notice,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(notice, now, delivery.body) for signer in self.signers),
        }
        reply = self.receiver.post(delivery.body.encode(), headers)
        if reply.status == 410:
            raise Failure("HTTP 410: the receiver says that it is gone.", Verdict.GONE)
        if reply.status != 200:
            hint = {2: ": only 200 counts as success", 3: ": redirects are not followed"}
            raise Failure(f"HTTP {reply.status}{hint.get(reply.status // 100, '')}.", pause=reply.pause)
