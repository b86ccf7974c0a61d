"""Adding to the carrier table the codes that upstreams report."""

from contextlib import closing, suppress

from django.db import Error as DatabaseError
from django.db import connection

from l2b.models.carriers import MOST_CARRIERS, Carrier
from ratelimits.core import database_health
from ratelimits.core.buffers import Buffer
from ratelimits.core.database import short_transaction
from ratelimits.models import Revision


def _add(codes: list[str]) -> None:
    """A code that is lost here is added when it is next reported."""
    if codes and not database_health.is_down():
        with suppress(DatabaseError), closing(connection), short_transaction():
            Revision.objects.wait_for_other_writers()
            known = set(Carrier.objects.values_list("code", flat=True))
            new = sorted(set(codes) - known)[: max(0, MOST_CARRIERS - len(known))]
            Carrier.objects.bulk_create(Carrier(code=code) for code in new)


reported = Buffer(_add, most=100_000)
