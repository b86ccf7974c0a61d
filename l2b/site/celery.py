import os
import time
from typing import Any

from celery import Celery
from celery.worker.consumer import Consumer

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "l2b.site.settings")

RECONNECT_SECONDS = 2

app = Celery("l2b")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


class QueueConsumer(Consumer):
    """Takes tasks, and does not talk to other workers: that needs channels, which a Redis user may lack."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options.update(without_gossip=True, without_mingle=True, without_heartbeat=True)
        super().__init__(*args, **options)

    def connect(self) -> Any:
        # Celery waits only for a broker that it cannot reach, and asks a full one five times a second.
        if self.restart_count > 0:
            time.sleep(RECONNECT_SECONDS)
        return super().connect()
