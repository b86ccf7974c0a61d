"""Everything that a web worker does in the background."""

from django.conf import settings

from l2b.bookings import events
from l2b.counting import buffer, new_carriers, repeats, unrecognised
from l2b.evaluation import apply_changes
from l2b.gate import claims, observing
from l2b.notices import watchdog
from l2b.reuse import tallies
from l2b.reuse.flights import FLIGHTS
from l2b.reuse.markets import markets
from ratelimits.core import config_cache
from ratelimits.core.background import Job
from ratelimits.core.redis import request_redis

JOBS = [
    Job(config_cache.poll, 0.4),
    Job(request_redis.probe, 0.5),
    Job(events.backlog.catch_up, 1, at_exit=True),
    Job(claims.waiting.flush, 1, at_exit=True),
    Job(buffer.calls.flush, 0.5, at_exit=True),
    Job(repeats.fingerprints.flush, 0.5),
    Job(markets.sync, 0.5),
    Job(FLIGHTS.watch, 0.01),
    Job(FLIGHTS.renew, 0.5),
    Job(observing.searches.flush, 0.25),
    Job(tallies.answers.flush, 0.25, at_exit=True),
    Job(new_carriers.reported.flush, 0.5, at_exit=True),
    Job(unrecognised.unknown_carriers.flush, 1),
    Job(unrecognised.unlisted_paths.flush, 1),
    Job(apply_changes.settle_on_time, 0.4),
    Job(watchdog.Watchdog().watch, watchdog.CHECK_SECONDS),
]

if "l2b.monitoring.middleware.MonitoringMiddleware" in (settings.MIDDLEWARE or ()):
    from l2b.monitoring import traffic

    JOBS.append(Job(traffic.finished.flush, 0.25, at_exit=True))
