from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ratelimits.models import Client

# An address becomes a username, and Django's holds no more.
EMAIL_LENGTH = 150


class Membership(models.Model):
    """A person's place in a client. One person may have several."""

    class Role(models.TextChoices):
        OWNER = "owner", _("Owner")
        VIEWER = "viewer", _("Viewer")

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="l2b_memberships")
    client = models.ForeignKey(Client, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=8, choices=Role, default=Role.VIEWER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "client"], name="l2b_one_membership_each")]

    def __str__(self) -> str:
        return f"{self.user} in {self.client}"


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def open(self) -> Self:
        # Otherwise an owner could keep a link with which to return after being removed.
        inviter_still_may = Q(invited_by__role=Membership.Role.OWNER, invited_by__user__is_active=True)
        return self.filter(Q(invited_by=None) | inviter_still_may, expires_at__gt=timezone.now())


class Invitation(models.Model):
    """A link that makes one person a member. Only its hash is stored, and accepting it deletes it."""

    client = models.ForeignKey(Client, models.CASCADE, related_name="invitations")
    email = models.EmailField(max_length=EMAIL_LENGTH)
    role = models.CharField(max_length=8, choices=Membership.Role, default=Membership.Role.OWNER)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    invited_by = models.ForeignKey(
        Membership, models.CASCADE, null=True, editable=False, related_name="+", help_text="Empty for ops."
    )
    expires_at = models.DateTimeField(editable=False)

    objects = InvitationQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.email} to {self.client}"
