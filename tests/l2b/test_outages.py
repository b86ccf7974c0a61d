from datetime import timedelta

from django.utils.timezone import now

from l2b import overrides
from l2b.models import Booking, BookingAttempt
from l2b.sandbox import tasks
from ratelimits.core.redis.nodes import Node
from tests.l2b.sandbox.partner import Shopper, trip
from tests.portal.people import Person
from tests.support.api import Api
from tests.support.faults import postgres_paused, postgres_stopped, redis_paused
from tests.support.site import eventually


def test_a_frozen_database_neither_blocks_a_payment_nor_loses_it(configured, site, private_servers):
    acme = site.start(L2B_EVALUATION_SECONDS="1").partner(Api.for_client("ACME").secret)
    acme.pay("VJ-1")
    with postgres_paused(private_servers):
        assert [acme.pay(order).json()["status"] for order in ("VJ-2", "VJ-3")] == [0, 0]
    eventually(lambda: Booking.objects.count() == 3 and not BookingAttempt.objects.exists())


def test_no_page_or_change_waits_again_for_a_redis_that_hangs(
    api, admin_client, private_servers, monkeypatch
):
    sandbox, owner = Shopper.for_client("ACME", "sandbox"), Person("owner@acme.example")
    waits = []
    with redis_paused(private_servers), monkeypatch.context() as patch:
        api.offers()
        patch.setattr(Node, "exchange", lambda node, commands: waits.append(commands) or [[]] * len(commands))
        patch.setattr(tasks.run_search, "apply_async", lambda *given, **options: waits.append(given))
        for path in ("/admin/", "/admin/l2b/carrier/", "/admin/l2b_gateway/route/"):
            assert admin_client.get(path).status_code == 200
        overrides.force_state(api.account, "VJ", "VERIFY", "CONTROL", now() + timedelta(hours=1), "A trial")
        for name in ("overview", "dimensions", "keys", "bookings", "statement"):
            assert owner.get(name).status_code == 200
        search = sandbox.post("/v1/flights/search?wait=false", trip()).json()["searchId"]
        poll = sandbox.get(f"/v1/flights/search/{search}").json()
    assert (waits, poll["status"]) == ([], "complete")


def test_without_postgres_a_page_says_so_under_503(admin_client, private_servers):
    admin_client.raise_request_exception = False
    with postgres_stopped(private_servers):
        responses = [admin_client.get(path) for path in ("/admin/", "/portal/")]
    assert [(each.status_code, b"database" in each.content) for each in responses] == [(503, True)] * 2
