import time

from celery import shared_task
from django.utils import timezone

from l2b import retention, statements
from l2b.counting import slots
from l2b.evaluation import reports, reuse, runs


@shared_task(name="l2b.evaluate", ignore_result=True)
def evaluate() -> None:
    slot = slots.latest_complete(time.time())
    for account_ids in runs.prepare():
        evaluate_batch.apply_async((account_ids, slot), expires=slots.decision_lifetime())


@shared_task(name="l2b.evaluate_batch", ignore_result=True)
def evaluate_batch(account_ids: list[int], slot: int) -> None:
    runs.evaluate_batch(account_ids, slot, time.time())


@shared_task(name="l2b.prune", ignore_result=True)
def prune() -> None:
    statements.note_terms()
    reports.note(time.time())
    reuse.prune(time.time())
    retention.prune(timezone.now())
