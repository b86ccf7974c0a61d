"""Joining and leaving a client. What may not be done raises a ValidationError that says why."""

import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from portal.mail import can_mail_links, public_link, send
from portal.models import Invitation, Membership
from ratelimits.models import Client
from ratelimits.models.keys import digest_of

INVITATION_LIFETIME = timedelta(days=7)


def users_at(email: str) -> QuerySet[Any]:
    users = get_user_model()
    return users._default_manager.filter(
        Q(**{f"{users.get_email_field_name()}__iexact": email})
        | Q(**{f"{users.USERNAME_FIELD}__iexact": email})
    )


def new_user(email: str) -> Any:
    users = get_user_model()
    return users(**{users.USERNAME_FIELD: email, users.get_email_field_name(): email})


@transaction.atomic
def invite(request: HttpRequest, invitation: Invitation) -> str:
    """Save the invitation in place of any earlier one to that address, and return its link."""
    token = secrets.token_urlsafe(32)
    invitation.email = invitation.email.lower()
    invitation.digest, invitation.expires_at = digest_of(token), timezone.now() + INVITATION_LIFETIME
    invitation.client.invitations.filter(email=invitation.email).delete()
    invitation.save()
    return public_link(request, reverse("l2b_portal:join", args=[token]))


def mail_invitation(invitation: Invitation, link: str) -> bool:
    """Whether it was sent. The inviter is shown the link either way."""
    if not can_mail_links():
        return False
    text = render_to_string("portal/mail/invitation.txt", {"invitation": invitation, "link": link})
    subject = _("Join %(client)s in the developer portal") % {"client": invitation.client.code}
    return send(EmailMessage(subject, text, to=[invitation.email]))


def find_invitation(token: str) -> Invitation | None:
    return Invitation.objects.open().filter(digest=digest_of(token)).select_related("client").first()


@transaction.atomic
def accept(invitation: Invitation, user: Any) -> None:
    """`user` may be new. Someone who is a member already keeps their role."""
    used_up, _by_model = Invitation.objects.filter(pk=invitation.pk).delete()
    if not used_up:
        raise ValidationError(_("This invitation has just been used or withdrawn."))
    if user._state.adding:
        user.save()
    invitation.client.memberships.get_or_create(user=user, defaults={"role": invitation.role})


@transaction.atomic
def change_role(member: Membership, role: str) -> None:
    if role != Membership.Role.OWNER:
        _require_another_owner(member)
    member.role = role
    member.save(update_fields=["role"])


@transaction.atomic
def remove(member: Membership) -> None:
    _require_another_owner(member)
    member.delete()


def _require_another_owner(member: Membership) -> None:
    # The lock keeps two owners from removing each other at once.
    client = Client.objects.select_for_update(no_key=True).get(pk=member.client_id)
    if not client.memberships.filter(role=Membership.Role.OWNER).exclude(pk=member.pk).exists():
        raise ValidationError(_("A client needs an owner. Make someone else an owner first."))
