import time
from collections import Counter

import pytest

from l2b.bookings import ledger
from l2b.counting import slots
from l2b.counting.moving import add_counts
from l2b.models import Carrier
from l2b.transfer import config
from ratelimits.core import config_cache
from ratelimits.core.clock import as_datetime
from ratelimits.models import Account
from tests.support.api import configure


class Past:
    """Writes counts and bookings as traffic would have."""

    def account(self, client):
        configure(f'[[client]]\ncode = "{client}"\nlive_approved = true\nlive = {{ plan = "standard" }}')
        return Account.objects.get(client__code=client, environment="live")

    def calls(self, account, live, carrier="VJ", action="VERIFY", at=None, **others):
        slot = slots.containing(at or time.time())
        add_counts({(account.pk, carrier, action): {slot: Counter(live=live, **others)}})

    def contract(self, code="VJ", **terms):
        config.apply({"carrier": [{"code": code} | {f"contract_{name}": terms[name] for name in terms}]})
        config_cache.poll()
        return Carrier.objects.get(code=code)

    def days(self, account, ago, searches, orders=0, carrier="VJ", **others):
        """The same searches and orders on each of these days before today."""
        for at in (time.time() - days * 86_400 for days in ago):
            self.calls(account, searches, carrier, "SEARCH", at, **others)
            self.orders(account, orders, carrier, at)

    def orders(self, account, count, carrier="VJ", at=None):
        moment, first = as_datetime(at or time.time()), account.bookings.count()
        ledger.record(ledger.Entry(account.pk, str(first + n), carrier, moment) for n in range(count))


@pytest.fixture
def past(api):
    return Past()
