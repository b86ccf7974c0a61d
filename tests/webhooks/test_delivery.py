import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone
from standardwebhooks import WebhookVerificationError

from tests.support.receivers import SECRET, Hook, announce
from tests.support.site import eventually
from tests.support.upstream import Reply
from webhooks import channels, leases, outcomes, tasks
from webhooks.dispatcher import deliver_due
from webhooks.models import Attempt, Channel, Delivery


def next_attempt(clock):
    clock.move_to(Delivery.objects.pending().earliest("due_at").due_at + timedelta(milliseconds=1))
    deliver_due()


def courier_is_idle():
    return not any(thread.name == "l2b-dispatcher" for thread in threading.enumerate())


def test_only_200_is_success_and_every_attempt_is_signed_afresh_under_one_id(hook, clock):
    channel, statuses = hook.channel(), iter([500, 204, 200])
    hook.reply = lambda received: Reply(b"", next(statuses))
    announce()
    deliver_due()
    deliver_due()
    assert (len(hook.received), list(Channel.objects.failing())) == (1, [channel])
    next_attempt(clock)
    next_attempt(clock)
    delivery = Delivery.objects.get()
    assert [notice["notificationId"] for notice in hook.notices()] == [delivery.notification_id] * 3
    assert {each.headers["webhook-id"] for each in hook.received} == {delivery.notification_id}
    assert len({each.headers["webhook-timestamp"] for each in hook.received}) == 3
    assert hook.received[0].headers["Content-Type"] == "application/json; charset=UTF-8"
    assert [attempt.error[:8] for attempt in delivery.attempts.all()] == ["HTTP 500", "HTTP 204", ""]
    assert (delivery.status, list(Channel.objects.failing())) == ("delivered", [])


def test_nothing_is_sent_for_a_transaction_that_rolls_back(hook):
    hook.channel()
    with transaction.atomic():
        announce()
        transaction.set_rollback(True)
    deliver_due()
    assert hook.received == []


def test_workers_that_race_for_a_retry_send_it_once(hook, clock):
    hook.channel()
    hook.reply = Reply(status=500)
    announce(5)
    deliver_due()
    clock.advance(10)
    start = threading.Barrier(4)

    def worker(number):
        start.wait()
        deliver_due()
        connection.close()

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(worker, range(4)))
    assert (len(hook.received), Attempt.objects.count()) == (10, 10)


def test_what_a_dead_worker_claimed_is_sent_when_its_lease_ends(hook, clock):
    hook.channel()
    announce()
    leases.claim([])
    deliver_due()
    assert hook.received == []
    clock.advance(leases.LEASE)
    deliver_due()
    assert len(hook.notices()) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("600", 600), ("Wed, 10 Mar 2027 12:10:00 GMT", 600), ("9" * 30, 3600), ("soon", 0)],
)
def test_retry_after_pauses_the_whole_channel(hook, clock, header, seconds):
    hook.channel()
    hook.reply = Reply(status=429, headers=[("Retry-After", header)])
    announce(2)
    deliver_due()
    assert Channel.objects.get().busy_until == timezone.now() + timedelta(seconds=seconds)
    assert len(hook.received) == (1 if seconds else 2)


def test_hanging_receivers_hold_neither_the_task_nor_other_receivers(hook, settings):
    settings.L2B_OUTBOUND_SECONDS, settings.L2B_MAX_SENDERS = 30, 20
    with Hook() as dead:
        dead.reply = dead.never_answer
        for number in range(30):
            dead.channel(path=f"/{number}")
        Channel.objects.update(failing_since=timezone.now())
        announce()
        tasks.deliver_due()
        eventually(lambda: len(dead.received) == 10)
        hook.channel()
        announce()
        tasks.deliver_due()
        eventually(hook.notices)
        assert (len(dead.received), Attempt.objects.exclude(error="").count()) == (10, 0)
    eventually(courier_is_idle)


def test_claiming_and_recording_take_the_same_queries_for_any_number(hook, django_assert_max_num_queries):
    for number in range(5):
        hook.channel(path=f"/{number}")
    with django_assert_max_num_queries(4):
        announce(40)
    with django_assert_max_num_queries(6):
        claimed = leases.claim([])
    for turn in claimed:
        turn.take()
    with django_assert_max_num_queries(6):
        outcomes.record(claimed)
    assert Attempt.objects.count() == len(hook.received) > 5


def test_a_channel_that_keeps_failing_is_disabled_and_ops_are_told(hook, clock):
    channel = hook.channel("ACME", "/broken")
    hook.channel()
    hook.reply = lambda received: Reply(status=500 if received.path == "/broken" else 200)
    delivery = channels.send_test(channel)
    while Delivery.objects.pending().exists():
        next_attempt(clock)
    channel.refresh_from_db()
    assert (channel.status, delivery.attempts.count()) == ("disabled", 12)
    (told,) = hook.notices()
    assert (told["type"], told["cid"], told["data"]["error"]) == ("channel.disabled", "ACME", "HTTP 500.")

    hook.reply = Reply()
    channels.enable(channel)
    channels.resend(Delivery.objects.get(status="failed"))
    deliver_due()
    assert {each.headers["webhook-id"] for each in hook.received if each.path == "/broken"} == {
        delivery.notification_id
    }
    assert not Delivery.objects.exclude(status="delivered").exists()


def test_410_disables_at_once_and_keeps_what_was_waiting(hook):
    hook.channel()
    hook.reply = Reply(status=410)
    announce(3)
    deliver_due()
    announce()
    assert (len(hook.received), Channel.objects.get().status) == (1, "disabled")
    assert list(Delivery.objects.values_list("status", flat=True)) == ["failed"] * 3


@pytest.mark.parametrize(
    ("owner", "told"),
    [("ACME", {("ACME", "live"), (None, "live")}), (None, {(None, "live"), (None, "sandbox")})],
)
def test_a_client_hears_of_a_disabled_channel_only_in_its_environment(hook, owner, told):
    for client in ("ACME", None):
        for environment in ("live", "sandbox"):
            hook.channel(client, environment=environment)
    hook.reply = lambda received: Reply(status=410 if received.path == "/gone" else 200)
    channels.send_test(hook.channel(owner, "/gone"))
    deliver_due()
    notices = Delivery.objects.filter(type="channel.disabled")
    assert set(notices.values_list("channel__client__code", "channel__environment")) == told


def test_a_channel_removed_during_its_turn_troubles_no_other(hook):
    doomed, kept = hook.channel(path="/doomed"), hook.channel()
    announce()
    claimed = leases.claim([])
    doomed.delete()
    for turn in claimed:
        turn.take()
    outcomes.record(claimed)
    assert kept.deliveries.get().status == "delivered"


def test_both_secrets_sign_during_a_rotation(hook, clock):
    new = channels.rotate_secret(hook.channel())
    announce()
    deliver_due()
    assert hook.notices(secret=new) == hook.notices(secret=SECRET) != []
    hook.received.clear()
    clock.advance(channels.SECRET_OVERLAP)
    announce()
    deliver_due()
    assert len(hook.notices(secret=new)) == 1
    with pytest.raises(WebhookVerificationError):
        hook.notices(secret=SECRET)


def test_pruning_spares_what_is_still_to_be_sent(hook, clock):
    hook.channel()
    announce(2)
    deliver_due()
    announce()
    clock.advance(60)
    assert Delivery.objects.prune(timezone.now()) == 2
    assert (Delivery.objects.get().status, Attempt.objects.count()) == ("pending", 0)
