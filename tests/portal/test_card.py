from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from l2b import overrides
from l2b.models.overrides import Override
from ratelimits.core.redis import request_redis
from tests.portal.people import words
from tests.support.api import configure, set_limits, set_rule


def test_the_card_shows_what_the_api_reports(api, owner):
    for _ in range(3):
        api.search()
    api.pay()
    page = owner.read("overview")
    assert api.usage()["searches"]["remaining"] == 1197
    assert "1,197 of 1,200 searches left" in page
    assert (
        "100 free a day \N{MULTIPLICATION SIGN} 7 + 500 a booking \N{MULTIPLICATION SIGN} 1 = 1,200" in page
    )
    assert "Searches used 3 Bookings 1 Searches per booking 3 Cap per booking 500" in page
    assert f"{api.key.public_id} 0% 3 499,997" in page


def test_what_the_card_says_of_midnight_comes_true(api, owner, clock):
    api.search(), api.search(), api.pay()
    clock.advance(6 * 86400)
    api.search()
    page = owner.read("overview")
    assert "in 12 h, 10 Mar drops out with its 2 searches and 1 booking. That would leave you 699." in page
    clock.advance(12 * 3600)
    assert api.usage()["searches"]["remaining"] == 699


@pytest.mark.parametrize(("hours", "left"), [(11, 700), (13, 750)])
def test_a_grant_counts_toward_tomorrow_only_if_it_lasts(api, owner, clock, hours, left):
    until = timezone.now() + timedelta(hours=hours)
    overrides.start(
        Override(kind="grant_searches", account=api.account, amount=50, reason="x", expires_at=until)
    )
    assert f"That would leave you {left}." in owner.read("overview")
    clock.advance(12 * 3600)
    assert api.usage()["searches"]["remaining"] == left


def test_a_spent_quota_resets_when_the_api_says_whatever_the_time_zone(api, owner, clock, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    set_limits(daily_quota=1)
    clock.move_to(datetime(2027, 3, 10, 23, 59, 58, tzinfo=UTC))
    api.search()
    assert api.search().headers["Retry-After"] == "2"
    page = owner.read("overview")
    assert "api_quota_exceeded until midnight UTC" in page
    assert "At midnight UTC, in 2 seconds" in page


def test_a_spent_allowance_is_explained_until_searches_are_granted(api, owner):
    set_limits(free_searches_per_day=1, search_window_days=1)
    api.search()
    assert "Your search allowance is spent" in owner.read("overview")
    tomorrow = timezone.now() + timedelta(days=1)
    overrides.start(
        Override(kind="grant_searches", account=api.account, amount=50, reason="A sale", expires_at=tomorrow)
    )
    page = owner.read("overview")
    assert "+ 50 granted = 51" in page
    assert "allowance is spent" not in page


def test_each_environment_has_its_own_card(api, owner):
    api.search()
    page = owner.read("overview", environment="sandbox")
    assert "No cap" in page
    assert "Searches used 0" in page
    assert api.key.public_id not in page


def test_the_card_says_when_it_is_not_live(api, owner, clock):
    api.search()
    clock.evaluate()
    api.search()
    request_redis.is_down = True
    page = owner.read("overview")
    assert "these figures are from the last evaluation" in page
    assert "Searches used 1" in page


def test_a_refresh_costs_the_same_however_many_dimensions_there_are(api, owner, clock):
    def queries():
        clock.evaluate()
        with CaptureQueriesContext(connection) as captured:
            owner.read("overview")
        return len(captured)

    set_rule(limit=1)
    api.verify()
    few = queries()
    api.verify(), api.offers("VJ"), api.offers("5J"), api.order()
    assert queries() == few <= 13


def test_a_refresh_leaves_messages_for_the_page_they_were_meant_for(api, owner):
    owner.http.post(owner.url("revoke_key", api.key.public_id))
    owner.http.get(owner.url("overview"), headers={"X-Refresh": "1"})
    assert "The key is revoked." in owner.read("keys")


def test_names_stay_text(owner):
    configure('[[client]]\ncode = "ACME"\nname = "<script>alert(1)</script>"')
    owner.post("create_key", name="<img src=x>", kind="bearer", days=0)
    page = owner.get("overview")
    assert "<script>alert" not in page.text
    assert "<img src=x>" not in page.text
    assert "<img src=x>" in words(page)
