from typing import Any

from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from webhooks import guard


@checks.register("l2b")
def allowed_networks(**options: Any) -> list[checks.Error]:
    try:
        guard.allowed_networks()
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), id="l2b.E006")]
    return []
