"""What Celery beat runs. A settings module may import this: it loads no model."""

from datetime import datetime, timedelta

from celery.schedules import BaseSchedule, crontab, schedstate

from l2b.counting import slots


class EverySlot(BaseSchedule):
    """Due just after each evaluation slot ends. A plain interval would drift across the slots."""

    def remaining_estimate(self, last_run_at: datetime) -> timedelta:
        last_run = last_run_at.timestamp()
        return timedelta(
            seconds=last_run + slots.seconds_to_next_evaluation(last_run) - self.now().timestamp()
        )

    def is_due(self, last_run_at: datetime) -> schedstate:
        is_due = self.remaining_estimate(last_run_at) <= timedelta(0)
        return schedstate(is_due, slots.seconds_to_next_evaluation(self.now().timestamp()))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()


BEAT_SCHEDULE = {
    # A run that waited is worth nothing: the next one evaluates the latest slot.
    "l2b.evaluate": {"task": "l2b.evaluate", "schedule": EverySlot(), "options": {"expires": 60}},
    "l2b.deliver_due": {"task": "l2b.deliver_due", "schedule": 5, "options": {"expires": 5}},
    "l2b.prune": {"task": "l2b.prune", "schedule": crontab(minute="17"), "options": {"expires": 3000}},
}
