from django.db import models
from django.db.models.functions import Now


class AuditEntry(models.Model):
    """One change to one row of configuration. See `l2b.audit`."""

    at = models.DateTimeField("when", db_default=Now())
    who = models.TextField(blank=True)
    through = models.TextField()
    action = models.TextField()
    model = models.TextField()
    row_id = models.TextField(blank=True)
    subject = models.TextField()
    old = models.JSONField(default=dict, help_text="The fields that changed, as they were.")
    new = models.JSONField(default=dict)

    class Meta:
        verbose_name = "audit entry"
        verbose_name_plural = "audit log"
        default_permissions = ["view"]
        indexes = [models.Index(fields=["model", "row_id"], name="l2b_audit_by_row")]

    def __str__(self) -> str:
        return f"{self.subject} {self.action}"
