from django.apps import AppConfig


class RateLimitsConfig(AppConfig):
    name = "ratelimits"
    label = "l2b_ratelimits"
    verbose_name = "Clients and limits"
    default_auto_field = "django.db.models.BigAutoField"
