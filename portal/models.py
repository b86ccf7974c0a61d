from django.conf import settings
from django.db import models

from ratelimits.models import Client


class Membership(models.Model):
    """A person's place in a client. One person may have several."""

    class Role(models.TextChoices):
        OWNER = "owner"
        VIEWER = "viewer"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="l2b_memberships")
    client = models.ForeignKey(Client, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=8, choices=Role, default=Role.VIEWER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "client"], name="l2b_one_membership_each")]

    def __str__(self) -> str:
        return f"{self.user} in {self.client}"
