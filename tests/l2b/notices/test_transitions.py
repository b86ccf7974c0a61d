import json
import runpy
import sqlite3
import threading
import time
from contextlib import closing
from wsgiref.simple_server import make_server

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from l2b.evaluation import runs
from l2b.evaluation.review import Review
from l2b.evaluation.rules import Rulebook
from l2b.models import Dimension, Rule
from l2b.models.dimensions import Reason
from l2b.notices.wording.transitions import BY_OPS, CUT_WASTE, RAMP_UP
from l2b.overrides import force_state
from ratelimits.core.clock import as_datetime
from tests.support.api import ROOT, configure, set_limits, set_rule
from tests.support.receivers import SECRET, make_channel, part
from webhooks import channels, outbox
from webhooks.dispatcher import deliver_due
from webhooks.models import Delivery


def heard(channel):
    notices = (json.loads(delivery.body)["data"] for delivery in channel.deliveries.order_by("pk"))
    return [f"{data['previousState'][0]}>{data['state'][0]} {data['reason']}" for data in notices]


def test_the_worked_example_as_a_webhook(api, clock, hook):
    hook.channel("ACME")
    set_limits(burst=1000)
    for _ in range(320):
        api.verify()
    for order in range(3):
        api.pay(f"VJ-{order}")
    clock.evaluate()
    list(runs.evaluate(time.time()))  # as a second beat would
    deliver_due()
    (notice,) = hook.notices()
    assert notice.pop("notificationId").startswith("20270310120001000")
    assert notice == {
        "type": "l2b.state_changed",
        "cid": "ACME",
        "data": {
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
            "windowStart": "2027-03-09T12:00:00Z",
            "windowEnd": "2027-03-10T12:00:00Z",
            "evaluatedAt": "2027-03-10T12:00:01Z",
        },
    }


def test_a_channel_hears_only_its_client_its_environment_and_its_events(api, clock, hook):
    own, ops = hook.channel("ACME"), hook.channel()
    hook.channel("RIVAL")
    hook.channel("ACME", environment="sandbox")
    hook.channel("ACME", events=["l2b.quota_threshold"])
    set_rule(limit=0.5)
    api.verify()
    clock.evaluate()
    assert {delivery.channel for delivery in Delivery.objects.all()} == {own, ops}


def test_a_client_hears_only_what_it_can_see(api, clock, hook):
    own, ops = hook.channel("ACME"), hook.channel()
    set_rule(limit=0.5, mode="shadow")
    Rule.objects.exclude(action="VERIFY", carrier__code="VJ").delete()
    api.verify()
    clock.evaluate(4)
    assert heard(own) == []
    for mode in ("observe", "enforce", "observe", "enforce", "shadow"):
        set_rule(mode=mode)
    by_rule = "{} rule_changed".format
    assert heard(ops) == ["N>W evaluation", "W>C evaluation", *map(by_rule, ["C>W", "W>W", "W>W", "W>W"])]
    assert heard(own) == [*map(by_rule, ["N>C", "C>W", "W>W", "W>W", "W>N"])]
    notices = [json.loads(delivery.body)["data"] for delivery in own.deliveries.order_by("pk")]
    assert (notices[-1]["limit"], notices[-1]["mode"]) == (None, None)
    assert len({data["windowEnd"] for data in notices}) == 5
    assert "changed the rule" in own.deliveries.latest("pk").message.summary.english


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (lambda: set_rule(mode="observe"), "rule_changed"),
        (lambda: call_command("l2b", "control", "off"), "control_off"),
    ],
)
def test_a_controlled_client_is_told_when_enforcement_stops(api, clock, hook, stop, reason):
    own, ops = hook.channel("ACME"), hook.channel()
    set_rule(limit=0.5)
    api.verify()
    clock.evaluate(4)
    stop()
    clock.evaluate()
    assert heard(own) == heard(ops) == ["N>W evaluation", "W>C evaluation", f"C>C {reason}"]
    told = own.deliveries.latest("pk")
    assert told.title == "ACME VJ VERIFY (live): CONTROL, no longer enforced"
    assert json.loads(told.body)["data"]["enforced"] is False
    assert {RAMP_UP, *CUT_WASTE} <= set(told.message.advice)


def test_a_state_that_ops_force_is_announced_with_its_reason(api, clock, hook):
    own = hook.channel("ACME")
    until = as_datetime(time.time() + 60)
    force_state(api.account, "5J", "ORDER", "CONTROL", until, "A private note")
    clock.advance(120)
    clock.evaluate()
    forced = own.deliveries.earliest("pk")
    assert heard(own) == ["N>C forced", "C>N force_ended"]
    assert forced.message.summary.english == "The operator set this state. Control on ORDER blocks no order."
    assert "private" not in forced.body


def test_every_reason_has_words():
    assert set(BY_OPS) == set(Reason) - {Reason.EVALUATION}


def test_a_transition_is_not_stored_without_its_notice(api, clock, hook, monkeypatch):
    hook.channel("ACME")
    set_rule(limit=0.5)
    api.verify()
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "_new_id", lambda now: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            clock.evaluate()
    assert Dimension.objects.get().state == "NORMAL"


def test_replayed_history_is_not_announced(api, clock, hook):
    hook.channel()
    api.verify()
    clock.evaluate()
    set_rule(limit=0.5)
    then = time.time() + 300
    clock.advance(2 * 3600)
    with transaction.atomic():
        Review({api.account.pk: api.account}, Rulebook.load(), then).evaluate(as_datetime(then))
    assert (Dimension.objects.get().state, Delivery.objects.count()) == ("WARNING", 0)


def test_many_transitions_take_no_more_queries_than_one(api, clock, hook):
    codes = [f"A{number}" for number in range(10)]
    configure("".join(f'[[carrier]]\ncode = "{code}"\nname = "Air"\n' for code in codes))
    configure('[[rule]]\naction = "GET_OFFERS"\nlimit = 0.5\nbase_orders = 1')
    hook.channel("ACME")
    hook.channel()
    for code in codes:
        api.offers(code)
    with CaptureQueriesContext(connection) as queries:
        clock.evaluate()
    assert Delivery.objects.count() == 20
    assert sum("l2b_webhooks" in query["sql"] for query in queries) == 3


@pytest.mark.parametrize(
    ("language", "rule", "words"),
    [
        ("en", {}, ["Ratio: 0.5", "Usage: 100%", "rejected with code 907", "with backoff"]),
        ("en", {"on_miss": "live"}, ["only new requests go live"]),
        ("en", {"mode": "observe"}, ["no request is blocked", "“unknown” does not mean healthy"]),
        ("zh-hans", {}, ["查订比: 0.5", "业务码 907", "处理建议"]),
    ],
)
def test_a_message_says_what_happened_and_what_to_do(api, clock, mailbox, language, rule, words):
    make_channel("email", "dev@example.com", "ACME", language=language)
    set_rule(limit=0.5, **rule)
    api.verify()
    clock.evaluate(4)
    deliver_due()
    assert "WARNING → CONTROL" in mailbox[1]["Subject"]
    assert [each for each in words if each not in part(mailbox[1])] == []


def test_the_documented_receiver_verifies_deduplicates_and_ignores_older_news(
    api, clock, loopback, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    with make_server("127.0.0.1", 0, runpy.run_path(ROOT / "docs/receiver.py")["application"]) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        genuine, forger = (make_channel("webhook", url, "ACME", secret=secret) for secret in (SECRET, ""))
        set_rule(limit=0.5)
        api.verify()
        clock.evaluate(4)
        older, newer = genuine.deliveries.order_by("pk")
        genuine.deliveries.filter(pk=older.pk).update(status="failed")
        for delivery in (newer, newer, older):
            channels.resend(delivery)
            deliver_due()
        server.shutdown()
    forger.refresh_from_db()
    assert forger.problem == "HTTP 401."
    with closing(sqlite3.connect("notices.sqlite3")) as db:
        assert db.execute("SELECT count(*) FROM notice").fetchall() == [(2,)]
        assert db.execute("SELECT state FROM state").fetchall() == [("CONTROL",)]
