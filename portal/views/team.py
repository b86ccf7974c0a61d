"""A client's members and invitations, which are the same in both environments."""

import time
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from portal import team
from portal.models import EMAIL_LENGTH, Invitation, Membership
from portal.views.base import Action, Change, Page
from ratelimits.limits.meters import LocalBuckets

# For each client and worker, so that nobody can use the portal to flood a stranger.
INVITATIONS_PER_HOUR = 30
_invitations = LocalBuckets()


class Team(Page):
    template_name = "portal/team.html"
    section = "team"
    title = _("Team")
    lead = _("Members see both environments. Owners can change things, and viewers can only look.")

    def content(self) -> dict[str, Any]:
        client = self.visit.client
        return {
            "members": client.memberships.select_related("user").order_by("role", "pk"),
            "invitations": Invitation.objects.open().filter(client=client).order_by("email"),
        }


class RoleForm(forms.Form):
    role = forms.ChoiceField(
        label=_("Role"),
        choices=[
            (Membership.Role.VIEWER, _("Viewer: sees figures, bookings and logs")),
            (Membership.Role.OWNER, _("Owner: also manages keys, notifications, requests and the team")),
        ],
        initial=Membership.Role.VIEWER,
        widget=forms.RadioSelect,
    )


class InvitationForm(RoleForm):
    email = forms.EmailField(label=_("Email"), max_length=EMAIL_LENGTH)
    field_order = ["email"]


class Invite(Change):
    section = "team"
    form_class = InvitationForm
    title = _("Invite someone")
    submit = _("Invite")

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        client = self.visit.client
        if client.memberships.filter(user__in=team.users_at(values["email"])).exists():
            raise ValidationError({"email": _("This person is a member already.")})
        if _invitations.take(client.pk, INVITATIONS_PER_HOUR / 3600, INVITATIONS_PER_HOUR, time.time()) < 1:
            raise ValidationError(_("That is too many invitations for one hour. Try later."))
        invitation = Invitation(client=client, invited_by=self.visit.membership, **values)
        link = team.invite(self.request, invitation)
        if team.mail_invitation(invitation, link):
            advice = gettext("This link was mailed to them. It works once, within %(days)s days.")
        else:
            advice = gettext(
                "No mail was sent, so pass this link on yourself. It works once, within %(days)s days."
            )
        heading = gettext("%(email)s is invited") % {"email": invitation.email}
        return self.show_once(heading, link, advice % {"days": team.INVITATION_LIFETIME.days})


class WithdrawInvitation(Action):
    section = "team"

    def load(self) -> None:
        self.invitation = get_object_or_404(self.visit.client.invitations, pk=self.kwargs["invitation"])

    def perform(self) -> str:
        self.invitation.delete()
        return gettext("The invitation is withdrawn.")


class MemberChange(Change):
    section = "team"

    def load(self) -> None:
        self.member = get_object_or_404(self.visit.client.memberships, pk=self.kwargs["member"])
        self.title = self.title % {"name": self.member.user.get_username()}


class ChangeRole(MemberChange):
    form_class = RoleForm
    title = _("Change the role of %(name)s")
    submit = _("Change role")

    def get_initial(self) -> dict[str, Any]:
        return {"role": self.member.role}

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        team.change_role(self.member, values["role"])
        return self.done(_("The role is changed."))


class RemoveMember(MemberChange):
    title = _("Remove %(name)s")
    warning = _("They lose the portal at once. Keys that they have seen keep working until you rotate them.")
    submit = _("Remove member")
    is_destructive = True

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        is_leaving = self.member == self.visit.membership
        team.remove(self.member)
        return redirect("l2b_portal:home") if is_leaving else self.done(_("The member is removed."))
