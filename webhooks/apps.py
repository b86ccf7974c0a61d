from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "webhooks"
    label = "l2b_webhooks"
    verbose_name = "Notifications"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from webhooks import (
            checks,  # noqa: F401
            wakeup,  # noqa: F401
            wording,  # noqa: F401
        )
