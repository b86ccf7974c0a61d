from typing import Any

from django.db.models import Model

from l2b.audit import actors
from l2b.models.audit import AuditEntry


def note(
    model: type[Model], action: str, subject: str, new: dict[str, Any], old: dict[str, Any] | None = None
) -> None:
    """Log what a person did to a table that has no trigger."""
    AuditEntry.objects.create(
        model=model._meta.label_lower,
        action=action,
        subject=subject,
        old=old or {},
        new=new,
        **actors.current(),
    )
