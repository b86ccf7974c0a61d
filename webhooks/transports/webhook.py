"""Signed as Standard Webhooks, except that only 200 is success."""

import base64
import hmac
import time
from datetime import UTC, datetime

from webhooks import targets
from webhooks.models import Channel
from webhooks.transports.base import Failure, Parcel, Transport, Verdict
from webhooks.transports.http import Receiver


class Webhook(Transport):
    most_per_turn = 1000

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self.receiver = Receiver(channel.target)
        # Keyed once and then copied. The standard's library keys afresh, for a quarter of a send's time.
        keys = map(targets.signing_key, channel.secrets_at(datetime.now(UTC)))
        self.macs = [hmac.new(key, digestmod="sha256") for key in keys]

    def send(self, parcel: Parcel) -> None:
        (delivery,) = parcel
        notice, now, body = delivery.notification_id, str(int(time.time())), delivery.body.encode()
        headers = {
            "webhook-id": notice,
            "webhook-timestamp": now,
            "webhook-signature": self._sign(f"{notice}.{now}.".encode() + body),
        }
        reply = self.receiver.post(body, headers)
        if reply.status == 410:
            raise Failure("HTTP 410: the receiver says that it is gone.", Verdict.GONE)
        if reply.status != 200:
            hint = {2: ": only 200 counts as success", 3: ": redirects are not followed"}
            raise Failure(f"HTTP {reply.status}{hint.get(reply.status // 100, '')}.", pause=reply.pause)

    def _sign(self, content: bytes) -> str:
        signatures = []
        for keyed in self.macs:
            mac = keyed.copy()
            mac.update(content)
            signatures.append(f"v1,{base64.b64encode(mac.digest()).decode()}")
        return " ".join(signatures)
