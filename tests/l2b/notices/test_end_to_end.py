import re

from l2b.models import Dimension
from tests.support.api import Api, set_rule
from tests.support.receivers import make_channel
from tests.support.site import eventually

TRANSITIONS = [("NORMAL", "WARNING"), ("WARNING", "CONTROL"), ("CONTROL", "WARNING"), ("WARNING", "NORMAL")]


def test_all_four_transitions_arrive_on_all_three_channels(configured, hook, robot, mailbox, site):
    hook.channel("ACME")
    robot.channel("ACME", language="zh-hans")
    make_channel("email", "dev@example.com", "ACME")
    set_rule(limit=1, base_orders=1, control_after=1, release_after=1, recover_after=1)
    secret = Api.for_client("ACME").secret
    site.start(
        "--workers", "1", L2B_EVALUATION_SECONDS="1", L2B_OUTBOUND_ALLOW="127.0.0.1", EMAIL_URL=mailbox.url
    )
    partner = site.partner(secret)
    partner.verify()
    eventually(Dimension.objects.filter(state="CONTROL").exists)
    partner.pay()

    def mentioned(texts):
        return re.findall(r"(\w+) → (\w+)", " ".join(texts))

    eventually(lambda: len(hook.received) == len(mailbox) == len(mentioned(robot.texts)) == 4)
    assert [(n["data"]["previousState"], n["data"]["state"]) for n in hook.notices()] == TRANSITIONS
    assert mentioned(letter["Subject"] for letter in mailbox) == TRANSITIONS
    assert (mentioned(robot.texts), robot.errors) == (TRANSITIONS, [])
    assert "t0k3n" not in site.output
