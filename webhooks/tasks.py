from celery import shared_task

from webhooks import wakeup
from webhooks.dispatcher import dispatcher

# Enough for the usual few notices, in case the worker's process ends with each task.
LINGER_SECONDS = 0.5


@shared_task(name=wakeup.TASK, ignore_result=True)
def deliver_due() -> None:
    if started := dispatcher.wake():
        started.join(LINGER_SECONDS)
