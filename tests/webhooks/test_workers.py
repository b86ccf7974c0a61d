"""With Celery's real worker, and its real broker."""

import random
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

from django.conf import settings
from django.db.models import F

from tests.support.receivers import announce
from tests.support.site import Site, eventually
from tests.support.upstream import Reply
from webhooks import wakeup
from webhooks.dispatcher import deliver_due
from webhooks.models import Channel, Delivery

SEND_TASK = wakeup._send_task


@contextmanager
def worker():
    servers = {"DATABASE_URL": settings.L2B_DATA.database_url, "REDIS_URL": settings.REDIS_URL}
    with Site(L2B_OUTBOUND_ALLOW="127.0.0.1", **servers) as site:
        command = [sys.executable, "-m", "celery", "--quiet", "--app", "l2b.site", "worker", "--pool", "solo"]
        process = subprocess.Popen(command, env=site.environment)
        try:
            yield process
        finally:
            process.kill()
            process.wait()


def test_killing_the_worker_during_a_thousand_deliveries_loses_none(hook, monkeypatch):
    monkeypatch.setattr(wakeup, "_send_task", SEND_TASK)
    for number in range(4):
        hook.channel(path=f"/{number}")
    announce(250)
    chance, taken = random.Random(4), set()
    for lifetime in (chance.randrange(1, 900), chance.randrange(1, 100), chance.randrange(1, 100), None):
        with worker() as process:
            fatal = lifetime and len(hook.received) + lifetime

            def answer(received, fatal=fatal, process=process):
                if fatal and len(hook.received) >= fatal:
                    process.kill()
                    return Reply(status=503)
                taken.add((received.path, received.headers["webhook-id"]))
                return Reply()

            hook.reply = answer
            wakeup.ring()
            if fatal:
                assert process.wait(90) == -signal.SIGKILL
            else:
                eventually(lambda: not Delivery.objects.pending().exists(), seconds=90)
        # Rather than wait for the dead worker's leases to end.
        Channel.objects.update(busy_until=None)
        Delivery.objects.pending().update(due_at=F("created_at"))
    assert len(taken) == Delivery.objects.filter(status="delivered").count() == 1000


def test_a_paused_broker_holds_no_request_and_the_notice_goes_later(
    hook, admin_client, private_servers, monkeypatch
):
    channel, published = hook.channel(), threading.Event()

    def send_task(*task, **options):
        try:
            SEND_TASK(*task, **options)
        finally:
            published.set()

    monkeypatch.setattr(wakeup, "_send_task", send_task)
    broker = private_servers[1].child
    broker.send_signal(signal.SIGSTOP)
    try:
        form = {"action": "send_test", "_selected_action": channel.pk}
        assert admin_client.post("/admin/l2b_webhooks/channel/", form).status_code == 302
        assert not published.is_set()
    finally:
        broker.send_signal(signal.SIGCONT)
    assert published.wait(30)
    deliver_due()
    assert len(hook.notices()) == 1
