import json
from datetime import timedelta

import pytest
from django.utils import timezone

from l2b.notices import tell_ops
from ratelimits.models import Client
from tests.support.receivers import announce
from tests.support.upstream import Reply
from webhooks import channels, outbox
from webhooks.dispatcher import deliver_due
from webhooks.events import Event
from webhooks.models import Attempt, Channel, Delivery
from webhooks.transports.dingtalk import signature


def test_the_signature_matches_a_known_value():
    assert signature("SECexample0123456789", 1798761600000) == "UfXdGjN1qXrF2gLaQQ1J5/GaSk+6y3478Az7mgnNIZA="


def test_a_burst_becomes_digests_that_fit(robot, clock):
    robot.channel()
    announce(300, "标题", "很长的句子" * 10)
    while Delivery.objects.pending().exists():
        deliver_due()
        clock.advance(4)
    assert (robot.errors, "".join(robot.texts).count("标题")) == ([], 300)
    assert len(robot.texts) <= 5


def test_a_digest_keeps_its_links(robot):
    robot.channel()
    announce()
    tell_ops("key", "A request", "Decide it.", path="/admin/")
    deliver_due()
    (text,) = robot.texts
    assert "(https://api.example.com/admin/)" in text


def test_channels_that_share_a_robot_share_its_twenty_a_minute(robot, clock):
    robot.channel()
    robot.channel(environment="sandbox")
    robot.channel("ACME")
    event = Event("channel.test", {"environment": "live"}, Client.objects.get())
    for _ in range(65):
        outbox.enqueue([event])
        deliver_due()
        clock.advance(1)
    assert (robot.errors, len(robot.texts)) == ([], 17)
    assert Delivery.objects.filter(status="delivered").values("channel").distinct().count() == 3


@pytest.mark.parametrize("code", [410100, 130101, 90030, "660026"])
def test_too_fast_is_retried_after_ten_minutes_under_the_same_uuid(robot, clock, code):
    robot.channel()
    robot.reply = Reply({"errcode": code, "errmsg": "send too fast"})
    announce()
    deliver_due()
    assert Delivery.objects.get().due_at == timezone.now() + timedelta(minutes=10)
    robot.reply = Reply({"errcode": "0"})
    for wait, sent in [(599, 1), (1, 2)]:
        clock.advance(wait)
        deliver_due()
        assert len(robot.received) == sent
    channels.resend(Delivery.objects.get(status="delivered"))
    clock.advance(4)
    deliver_due()
    first, retry, resent = (json.loads(each.body)["msgUuid"] for each in robot.received)
    assert first == retry != resent


def test_a_wrong_secret_is_shown_as_failed(robot, admin_client):
    robot.channel(secret="SECwrong")
    announce()
    deliver_due()
    assert (robot.errors, Delivery.objects.get().status) == ([310000], "failed")
    assert "DingTalk error 310000" in admin_client.get("/admin/l2b_webhooks/channel/?health=failing").text


@pytest.mark.parametrize(
    ("answer", "delivery", "channel"),
    [
        ({"errcode": -1}, "pending", "failing"),
        ({"errcode": 400105}, "failed", "failing"),
        ({"errcode": 300001, "errmsg": "param error"}, "failed", "failing"),
        ({"errcode": 300005, "errmsg": "token t0k3n\0 is not exist"}, "failed", "disabled"),
        (b"<html>", "pending", "failing"),
        ([], "pending", "failing"),
    ],
)
def test_error_codes_decide_what_happens_next(robot, answer, delivery, channel):
    robot.channel()
    robot.reply = Reply(answer)
    announce()
    deliver_due()
    assert (Delivery.objects.get().status, Channel.objects.get().status) == (delivery, channel)
    assert "t0k3n" not in Attempt.objects.get().error


def test_a_name_cannot_become_markup(robot):
    robot.channel()
    announce(title="GET_OFFERS", text="[pay](http://x.test)\n# *now* <b> _a_")
    deliver_due()
    assert "### GET_OFFERS\n" in robot.texts[0]
    assert not set("[]#*<>_") & set(robot.texts[0].split("\n\n")[1])
