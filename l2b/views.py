import time
from functools import partial
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from l2b import usage
from l2b.embedding.drf import PartnerView, caller_of
from l2b.gate.endpoints import Endpoint
from ratelimits.auth.callers import Caller
from ratelimits.core.database import promptly
from ratelimits.errors import Error, Refusal
from ratelimits.limits.meters import LocalBuckets

# The view spends none of the key's limits, so that a limited client can see why. It does run SQL.
READS_PER_SECOND, READ_BURST = 20, 100
_reads = LocalBuckets()


class UsageView(PartnerView):
    """The caller's own figures."""

    l2b_endpoint = Endpoint().uncharged

    def get(self, request: Request) -> Response:
        caller, now = caller_of(request), time.time()
        if _reads.take(caller.key_id, READS_PER_SECOND, READ_BURST, now) < 1:
            message = f"Usage may be read {READS_PER_SECOND} times a second. Retry in 1 s."
            raise Refusal(Error.API_RATE_LIMITED, message, retry_after=1)
        return Response(promptly(partial(_figures, caller, now)))


def _figures(caller: Caller, now: float) -> dict[str, Any]:
    figures = usage.Usage.of(caller.account_id, caller.limits, now)
    shedding = usage.shedding(caller.account_id, now)
    return {
        "client": caller.client,
        "environment": caller.environment,
        "quota": figures.quota(caller.key_id),
        "searches": figures.searches,
        "dimensions": list(usage.dimensions(caller.account_id)),
    } | ({"shedding": shedding} if shedding else {})
