"""Dropping a route's results when it changes.

They get new names anyway, but a change that is undone would bring the old ones back.
"""

import logging
import time
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from l2b.gateway.models import Route, Upstream
from l2b.reuse import results
from ratelimits.core.redis import RedisUnavailable

logger = logging.getLogger("l2b.gateway")


@receiver([post_save, post_delete], sender=Route)
def _route_changed(instance: Route, created: bool = False, **others: Any) -> None:
    if instance.search and not created:
        transaction.on_commit(partial(_purge, instance.path))


@receiver(post_save, sender=Upstream)
def _upstream_changed(instance: Upstream, **others: Any) -> None:
    for path in instance.routes.filter(search=True).values_list("path", flat=True):
        transaction.on_commit(partial(_purge, path))


def _purge(path: str) -> None:
    try:
        results.purge(time.time(), route=path)
    except RedisUnavailable as error:
        logger.warning("The old results of %s stay in Redis until they expire: %s", path, error)
