from l2b.models import Booking, BookingAttempt
from tests.support.api import Api
from tests.support.faults import postgres_paused
from tests.support.site import eventually


def test_a_frozen_database_neither_blocks_a_payment_nor_loses_it(configured, site, private_servers):
    acme = site.start(L2B_EVALUATION_SECONDS="1").partner(Api.for_client("ACME").secret)
    acme.pay("VJ-1")
    with postgres_paused(private_servers):
        assert [acme.pay(order).json()["status"] for order in ("VJ-2", "VJ-3")] == [0, 0]
    eventually(lambda: Booking.objects.count() == 3 and not BookingAttempt.objects.exists())
