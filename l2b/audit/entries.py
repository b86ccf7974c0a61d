from typing import Any

from django.db.models import Model

from l2b.audit import actors
from l2b.models.audit import AuditEntry


def note(model: type[Model], action: str, subject: str, values: dict[str, Any]) -> None:
    """Log what a person did to a table that has no trigger, because API calls write to it too."""
    AuditEntry.objects.create(
        model=model._meta.label_lower, action=action, subject=subject, new=values, **actors.current()
    )
