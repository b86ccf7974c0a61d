"""What the demo gives the portal and the admin to show. tests/l2b/site runs it with its traffic."""

from datetime import UTC, datetime

import pytest
from django.contrib.auth import get_user_model

from l2b.models import Dimension
from l2b.models.carriers import CarrierRatio
from l2b.site.demo import PARTNER_LOGIN, Demo, airline, seed, traffic
from ratelimits.core import config_cache
from tests.support.api import Api, l2b_headers
from webhooks.models import Channel

URL = "http://127.0.0.1:9"


@pytest.mark.parametrize("start", [(0, 0, 10), (23, 59, 50)])
def test_the_demos_week_fills_the_card_and_the_contracts_and_holds_for_an_hour(clock, client, start):
    clock.move_to(datetime(2027, 3, 10, *start, tzinfo=UTC))
    with Demo(URL):
        client.force_login(get_user_model().objects.get(username=PARTNER_LOGIN))
    for _ in range(2):
        clock.evaluate()
        verifies = Dimension.objects.filter(carrier="VJ", action="VERIFY").order_by("account")
        assert [dimension.state for dimension in verifies] == ["NORMAL", "WARNING", "WARNING"]
        assert {ratio.carrier.code: ratio.standing.tone for ratio in CarrierRatio.objects.all()} == {
            "VJ": "WARNING",
            "5J": "NORMAL",
            "AK": "WARNING",
        }
        for partner in seed.PARTNERS:
            card = client.get(f"/portal/clients/{partner.code}/live/").context["card"]
            assert all(day["searches"] for day in card["days"] if day["date"].day <= 10)
            assert card["percent"] < 80
        clock.advance(3600)


def test_the_demos_robot_is_shed_inside_the_contract_and_its_booking_partner_is_not(clock):
    with Demo(URL) as demo:
        config_cache.poll()
        robot, booker = (Api(demo.keys[code, "live"]) for code in (airline.ROBOT, airline.BOOKER))
        reasons = set()
        for _ in range(8):
            for day in range(50):
                clock.advance(1)
                trip = {"fromCity": "KUL", "fromDate": day}
                answer = robot.post("/search.do", trip, headers=traffic.Robot.headers)
                assert "hit" not in answer.get("cache-status", "")
                reasons.add(answer.get("x-l2b-reason"))
            assert l2b_headers(booker.search(fromCity="KUL"))[0] == "NORMAL"
            clock.evaluate()
            assert CarrierRatio.objects.get(carrier__code=airline.CARRIER).standing.tone == "WARNING"
    assert reasons == {None, "contract"}


def test_the_demo_mails_only_to_a_folder_and_can_start_again(clock, monkeypatch, tmp_path):
    monkeypatch.setenv("EMAIL_URL", f"filemail:///{tmp_path}")
    with Demo(URL) as demo:
        assert f"lands in {tmp_path}\n" in demo.instructions()
    assert Channel.objects.listening().count() == 2 * seed.clients().count()
    clock.advance(60)
    monkeypatch.setenv("EMAIL_URL", "smtp://127.0.0.1:9")
    with Demo(URL) as demo:
        assert "lands in" not in demo.instructions()
    assert not Channel.objects.exists()
