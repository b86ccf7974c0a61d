"""Bringing every stored secret under the first encryption key, while the site runs."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from django.db import transaction
from django.db.models import Field

from ratelimits.encryption import is_readable, is_under_first_key, tokens_of
from ratelimits.models import Revision

BATCH_SIZE = 200


class Found(StrEnum):
    STALE = "re-encrypted"
    CURRENT = "already current"
    UNREADABLE = "unreadable"


def reencrypt(field: "Field[Any, Any]", *, discard_unreadable: bool = False) -> Counter[Found]:
    """Each batch commits by itself, so a run can be stopped and repeated."""
    counts: Counter[Found] = Counter()
    rows = field.model._base_manager
    for batch in _batches(field):
        found = _sort(batch)
        counts.update({kind: len(pks) for kind, pks in found.items()})
        if found[Found.STALE]:
            with transaction.atomic():
                # Taken before the rows, as every writer of configuration takes it.
                Revision.objects.wait_for_other_writers()
                # Read again under a lock, so that a change made meanwhile is kept.
                stale = rows.filter(pk__in=found[Found.STALE]).select_for_update().only(field.name)
                rows.bulk_update(list(stale.order_by("pk")), [field.name])
        if discard_unreadable and found[Found.UNREADABLE]:
            rows.filter(pk__in=found[Found.UNREADABLE]).update(**{field.name: field.get_default()})
    return counts


def _batches(field: "Field[Any, Any]") -> Iterator[list[tuple[Any, str]]]:
    tokens = remaining = tokens_of(field)
    while batch := list(remaining[:BATCH_SIZE]):
        yield batch
        remaining = tokens.filter(pk__gt=batch[-1][0])


def _sort(batch: list[tuple[Any, str]]) -> dict[Found, list[Any]]:
    found: dict[Found, list[Any]] = {kind: [] for kind in Found}
    for pk, token in batch:
        if is_under_first_key(token):
            found[Found.CURRENT].append(pk)
        else:
            found[Found.STALE if is_readable(token) else Found.UNREADABLE].append(pk)
    return found
