from celery import shared_task

from webhooks import doorbell
from webhooks.courier import courier

# Enough for the usual few notices, in case the worker's process ends with each task.
LINGER_SECONDS = 0.5


@shared_task(name=doorbell.TASK, ignore_result=True)
def deliver_due() -> None:
    if started := courier.wake():
        started.join(LINGER_SECONDS)
