"""Getting in: logins, passwords and invitations. These pages belong to no client."""

import time
from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse_lazy
from django.utils.decorators import method_decorator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from portal import access, team
from portal.mail import can_mail_links, public_link, send
from portal.models import Invitation, Membership
from portal.responses import DOOR, explain
from ratelimits.limits.meters import LocalBuckets

LOGIN = "l2b_portal:login"
SECONDS_BETWEEN_RESET_MAILS = 300
_reset_mails = LocalBuckets()

needs_login = login_required(login_url=LOGIN)


@needs_login
def home(request: HttpRequest) -> HttpResponse:
    if memberships := access.memberships_of(request):
        return redirect("l2b_portal:client", memberships[0].client.code)
    advice = gettext("Ask an owner in your company, or your account manager, for an invitation.")
    return explain(request, gettext("You do not belong to a client yet"), advice, offers_logout=True)


@needs_login
def client_home(request: HttpRequest, client: str) -> HttpResponse:
    return redirect(access.admit(request, client, None, to_change=False).url("overview"))


class LoginForm(auth_forms.AuthenticationForm):
    error_messages = auth_forms.AuthenticationForm.error_messages | {
        "invalid_login": _("The email or the password is wrong.")
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].label = _("Email or username")

    def clean_username(self) -> str:
        """An address is the same however it is capitalised."""
        typed: str = self.cleaned_data["username"]
        names = [user.get_username() for user in team.users_at(typed)]
        return names[0] if len(names) == 1 else typed


class Login(auth_views.LoginView):
    template_name = DOOR
    form_class = LoginForm
    next_page = "l2b_portal:home"
    extra_context = {"title": _("Log in"), "submit": _("Log in"), "offers_reset": True}


class Logout(auth_views.LogoutView):
    next_page = LOGIN


class ForgotPasswordForm(auth_forms.PasswordResetForm):
    def get_users(self, email: str) -> list[Any]:
        """Members only, and not so often that the form could flood an inbox."""
        return [
            user
            for user in super().get_users(email)
            if Membership.objects.filter(user=user.pk).exists()
            if _reset_mails.take(user.pk, 1 / SECONDS_BETWEEN_RESET_MAILS, 1, time.time()) >= 1
        ]

    def send_mail(
        self,
        subject_template_name: str,
        email_template_name: str,
        context: dict[str, Any],
        from_email: str | None,
        to_email: str,
        html_email_template_name: str | None = None,
    ) -> None:
        """Django's own would wait for ever on a mail server that hangs."""
        subject = render_to_string(subject_template_name, context).strip()
        send(EmailMessage(subject, render_to_string(email_template_name, context), from_email, [to_email]))


def forgot_password(request: HttpRequest) -> HttpResponse:
    title = gettext("Reset your password")
    if not can_mail_links():
        return explain(request, title, gettext("This site sends no mail. Ask your account manager for help."))
    form = ForgotPasswordForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        lead = gettext("We will mail you a link with which to choose a new one.")
        return explain(request, title, lead, form=form, submit=gettext("Send the link"))
    form.save(
        request=request,
        subject_template_name="portal/mail/reset_subject.txt",
        email_template_name="portal/mail/reset.txt",
        extra_email_context={"site": public_link(request, "/").removesuffix("/")},
    )
    messages.success(request, gettext("If that address has a login, a link is on its way to it."))
    return redirect(LOGIN)


class ResetPassword(auth_views.PasswordResetConfirmView):
    template_name = DOOR
    success_url = reverse_lazy(LOGIN)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        if not self.validlink:
            reason = _("It was used or has expired.")
            return context | {"title": _("This link no longer works"), "lead": reason, "offers_reset": True}
        return context | {"title": _("Choose a new password"), "submit": _("Save password")}

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, gettext("Your password is changed. Log in with it."))
        return super().form_valid(form)


@method_decorator(needs_login, name="dispatch")
class ChangePassword(auth_views.PasswordChangeView):
    template_name = DOOR
    success_url = reverse_lazy("l2b_portal:home")
    extra_context = {"title": _("Change your password"), "submit": _("Save password")}

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, gettext("Your password is changed."))
        return super().form_valid(form)


@sensitive_post_parameters()
def join(request: HttpRequest, token: str) -> HttpResponse:
    """The inviter has seen the link too, so it never sets the password of a login that exists."""
    invitation = team.find_invitation(token)
    if invitation is None:
        reason = gettext("It was used, withdrawn or has expired. Ask for a new one.")
        return explain(request, gettext("This invitation no longer works"), reason, status=404)
    existing = team.users_at(invitation.email)
    if not existing:
        return _join_as_new_user(request, invitation)
    if not request.user.is_authenticated:
        return auth_views.redirect_to_login(request.path, LOGIN)
    if request.user not in existing:
        reason = gettext("Log out, then log in as %(email)s.") % {"email": invitation.email}
        title = gettext("This invitation is for someone else")
        return explain(request, title, reason, status=403, offers_logout=True)
    form = forms.Form(request.POST if request.method == "POST" else None)
    if _accepts(form, invitation, request.user):
        return redirect("l2b_portal:client", invitation.client.code)
    return _offer(request, invitation, form)


def _join_as_new_user(request: HttpRequest, invitation: Invitation) -> HttpResponse:
    user = team.new_user(invitation.email)
    form = auth_forms.SetPasswordForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid() and _accepts(form, invitation, form.save(commit=False)):
        password = form.cleaned_data["new_password1"]
        if known := auth.authenticate(request, username=user.get_username(), password=password):
            auth.login(request, known)
        return redirect("l2b_portal:client", invitation.client.code)
    return _offer(request, invitation, form)


def _accepts(form: forms.Form, invitation: Invitation, user: Any) -> bool:
    if form.is_valid():
        try:
            team.accept(invitation, user)
        except ValidationError as error:
            form.add_error(None, error)
    return form.is_valid()


def _offer(request: HttpRequest, invitation: Invitation, form: forms.Form) -> HttpResponse:
    details = {"client": invitation.client.name, "email": invitation.email}
    title = gettext("Join %(client)s") % details
    lead = gettext("You will log in as %(email)s.") % details
    return explain(request, title, lead, form=form, submit=gettext("Join"))
