import json
import time
from itertools import count

import pytest

from l2b.bookings import ledger
from l2b.evaluation import looks
from l2b.models import Carrier
from l2b.transfer import config
from ratelimits.core import config_cache
from ratelimits.core.clock import as_datetime
from tests.support.api import Api
from tests.support.upstream import Reply

MARKETS = {"SGN": ["VJ", "5J"], "HAN": ["VJ"], "CEB": ["5J"], "ZZZ": []}
AMPLE = {"rate_per_second": 10**5, "burst": 10**5, "free_searches_per_day": 10**6}

_references = count()


@pytest.fixture(autouse=True)
def airline(api, upstream):
    """Two offers of each carrier that the search asks for and the market has, unless it is to be skipped."""

    def answer(received):
        request, skipped = (
            json.loads(received.body),
            received.headers.get("X-L2B-Skip-Carriers", "").split(","),
        )
        carriers = MARKETS[request.get("fromCity", "SGN")]
        carriers = [
            each for each in carriers if each in (request.get("airlines") or carriers) and each not in skipped
        ]
        routings = [{"fromSegments": [{"carrier": each}, {"carrier": "XX"}]} for each in carriers * 2]
        return Reply({"status": request.get("fail", 0), "routings": routings})

    upstream.reply = answer
    config.apply({"plan": [{"name": "standard"} | AMPLE]})
    config_cache.poll()


def set_contract(code="VJ", **terms):
    config.apply({"carrier": [{"code": code} | {f"contract_{name}": value for name, value in terms.items()}]})
    config_cache.poll()


def partner(code):
    config.apply({"client": [{"code": code, "live_approved": True, "live": {"plan": "standard"}}]})
    return Api.for_client(code)


def book(api, orders, carrier="VJ"):
    now = as_datetime(time.time())
    ledger.record(ledger.Entry(api.account.pk, str(next(_references)), carrier, now) for _ in range(orders))


def counted(clock):
    """Each carrier's looks, as its airline would count them."""
    clock.evaluate()
    periods = looks.periods(list(Carrier.objects.all()), time.time())
    return {code: period.looks for code, period in periods.items() if period.looks}
