from django.apps import AppConfig


class L2BConfig(AppConfig):
    name = "l2b"
    label = "l2b"
    verbose_name = "Look-to-book"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from l2b import audit, checks, jobs, notices  # noqa: F401
        from l2b.bookings import attempts  # noqa: F401
        from ratelimits.core import background

        background.JOBS[:] = jobs.JOBS
