"""Notices to a fast loopback receiver, beside plain loops that post the same bodies and keep no record.

L2B's time covers claiming, signing, sending and logging. Only the receiver has a core of its own.
"""

import statistics
import sys
from functools import partial

import requests
from harness import CORES, HERE, free_port, is_listening, on_core, private_site, seconds_for, table
from pyreqwest.client import SyncClientBuilder

NOTICES, ROUNDS = 10_000, 3
HEADERS = {"Content-Type": "application/json; charset=UTF-8"}
DATA = {
    "clientCode": "ACME",
    "environment": "live",
    "carrier": "VJ",
    "action": "VERIFY",
    "previousState": "NORMAL",
    "state": "WARNING",
    "enforced": True,
    "reason": "evaluation",
    "mode": "enforce",
    "onMiss": "reject",
    "currentL2b": 64,
    "limit": 80,
    "usagePercent": 80,
    "requests": 320,
    "paidOrders": 3,
    "baseOrders": 2,
    "allowedRequests": 400,
    "windowMinutes": 1440,
    "windowStart": "2027-01-01T12:00:00Z",
    "windowEnd": "2027-01-02T12:00:00Z",
    "evaluatedAt": "2027-01-02T12:00:01Z",
}


def with_pyreqwest(url, bodies):
    with SyncClientBuilder().no_proxy().build() as client:
        for body in bodies:
            assert client.post(url).headers(HEADERS).body_bytes(body).build().send().status == 200


def with_requests(url, bodies):
    with requests.Session() as session:
        session.trust_env = False
        for body in bodies:
            assert session.post(url, body, headers=HEADERS).status_code == 200


def rates(url, channels):
    from webhooks import outbox, targets
    from webhooks.dispatcher import deliver_due
    from webhooks.events import Event
    from webhooks.models import Channel, Delivery

    seconds = []
    for _ in range(ROUNDS):
        Channel.objects.all().delete()
        for _ in range(channels):
            Channel.objects.create(kind="webhook", target=url, secret=targets.new_secret())
        outbox.enqueue([Event("l2b.state_changed", DATA)] * (NOTICES // channels))
        bodies = [body.encode() for body in Delivery.objects.values_list("body", flat=True)]
        # `requests` is slow enough to be judged on a tenth.
        seconds.append(
            (
                seconds_for(deliver_due),
                seconds_for(partial(with_pyreqwest, url, bodies)),
                seconds_for(partial(with_requests, url, bodies[::10])) * 10,
            )
        )
        assert Delivery.objects.filter(status="delivered").count() == NOTICES
    ours, *loops = (NOTICES / statistics.median(times) for times in zip(*seconds, strict=True))
    return channels, f"{ours:.0f}", *(f"{loop:.0f} (L2B is {ours / loop:.2f}x)" for loop in loops)


def main():
    with on_core(CORES[0]), private_site() as supervisor:
        from django.conf import settings

        from l2b.site.processes import Process

        settings.L2B_OUTBOUND_ALLOW = ["127.0.0.1"]
        port = free_port()
        receiver = Process("The receiver", [sys.executable, HERE / "receiver.py", str(port)])
        with on_core(CORES[-1]):
            supervisor.start(receiver).wait_until(lambda: is_listening(port))
        table(
            f"Notices a second, of {NOTICES:,}",
            ["Channels", "L2B", "A plain pyreqwest loop", "A plain `requests` loop"],
            (rates(f"http://127.0.0.1:{port}/offers/0", channels) for channels in (1, 100)),
        )


if __name__ == "__main__":
    main()
