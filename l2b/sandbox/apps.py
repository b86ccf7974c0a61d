from django.apps import AppConfig


class SandboxConfig(AppConfig):
    name = "l2b.sandbox"
    label = "l2b_sandbox"
    verbose_name = "Test supplier"
    default_auto_field = "django.db.models.BigAutoField"
