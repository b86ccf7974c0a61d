import threading

from l2b.notices import tell_ops
from l2b.notices.watchdog import Watchdog
from tests.support.api import set_limits
from tests.support.receivers import announce
from tests.support.site import eventually
from webhooks.dispatcher import deliver_due
from webhooks.models import Delivery


def thresholds(hook):
    deliver_due()
    arrived = [(notice["data"]["thresholdPercent"], notice["data"]["used"]) for notice in hook.notices()]
    hook.received.clear()
    return arrived


def watch(watchdog):
    watchdog.watch()
    eventually(lambda: not any(thread.name == "l2b-dispatcher" for thread in threading.enumerate()))


def test_a_quota_is_announced_at_80_and_100_percent_once_a_day(api, clock, hook):
    hook.channel("ACME")
    set_limits(daily_quota=10)
    for _day in range(2):
        for calls, expected in [(7, []), (1, [(80, 8)]), (1, []), (5, [(100, 10)]), (1, [])]:
            for _ in range(calls):
                api.verify()
            clock.evaluate()
            assert thresholds(hook) == expected
        clock.advance(86_400)
    assert f"Key {api.key.public_id} has made 10 of its 10" in Delivery.objects.last().message.summary.english


def test_a_search_allowance_is_announced_likewise(api, clock, hook):
    hook.channel("ACME")
    set_limits(free_searches_per_day=5, search_window_days=1)
    for searches, expected in [(3, []), (1, [(80, 4)]), (0, []), (2, [(100, 5)]), (1, [])]:
        for _ in range(searches):
            api.search()
        clock.evaluate()
        assert thresholds(hook) == expected
    assert "5 of 5 searches" in Delivery.objects.last().message.summary.english


def test_ops_are_told_once_for_each_key_and_clients_never(hook):
    hook.channel()
    hook.channel("ACME")
    for key in "aab":
        tell_ops(key, "A {request}", "Decide it.", path="/admin/")
    deliver_due()
    assert [(n["data"]["key"], n["data"]["link"]) for n in hook.notices()] == [
        ("a", "https://api.example.com/admin/"),
        ("b", "https://api.example.com/admin/"),
    ]


def test_web_workers_announce_each_stall_once_without_celery(api, clock, hook):
    hook.channel()
    first, second = Watchdog(), Watchdog()
    for stalls in range(2):
        clock.evaluate()
        clock.advance(900)
        watch(first)
        assert len(hook.received) == stalls
        clock.advance(100)
        watch(Watchdog())
        assert len(hook.received) == stalls
        watch(first)
        watch(second)
        assert len(hook.received) == stalls + 1
    assert Delivery.objects.first().title == "Look-to-book evaluation has stalled"


def test_web_workers_send_what_celery_leaves_waiting(clock, hook):
    hook.channel()
    announce()
    for wait, sent in [(10, 0), (10, 1)]:
        clock.advance(wait)
        watch(Watchdog())
        assert len(hook.notices()) == sent
