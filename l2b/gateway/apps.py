from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "l2b.gateway"
    label = "l2b_gateway"
    verbose_name = "Gateway"
    default_auto_field = "django.db.models.BigAutoField"
