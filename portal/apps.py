from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"
    label = "l2b_portal"
    verbose_name = "Portal"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from portal import channel_alerts, retention  # noqa: F401
