"""What the pages of a client share. Each is a `Page`, a `Change` or an `Action`."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ValidationError
from django.core.paginator import Page as Rows
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.generic import FormView, TemplateView, View
from django.views.generic.base import ContextMixin
from django_stubs_ext import StrOrPromise

from portal import access, navigation

ROWS_PER_PAGE = 50


class ClientView(ContextMixin, View):
    section: str
    title: StrOrPromise = ""
    lead: StrOrPromise = ""
    changes_something = False

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path(), "l2b_portal:login")
        to_change = self.changes_something or request.method not in ("GET", "HEAD")
        self.visit = access.admit(request, kwargs["client"], kwargs["environment"], to_change=to_change)
        self.account = self.visit.account
        if self.section in navigation.SANDBOX_ONLY and not self.visit.is_sandbox:
            raise Http404
        self.load()
        return super().dispatch(request)

    def load(self) -> None:
        """Find what the rest of the URL names, starting from `self.account`."""

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            visit=self.visit,
            sections=navigation.sections(self.visit, self.section),
            environments=navigation.environments(self.visit, self.section),
            is_refresh="X-Refresh" in self.request.headers,
            **kwargs,
        )

    def get_success_url(self) -> str:
        return self.visit.url(self.section)


class Page(ClientView, TemplateView):
    """Something that every member may read."""

    refresh_seconds = 0

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(request=self.request, **self.content())

    def content(self) -> dict[str, Any]:
        return {}

    def paginate(self, rows: QuerySet[Any]) -> Rows[Any]:
        return Paginator(rows, ROWS_PER_PAGE).get_page(self.request.GET.get("page"))


class Change(ClientView, FormView[Any]):
    """A form for owners. With no fields, it asks for confirmation."""

    template_name = "portal/form.html"
    form_class: type[forms.Form] = forms.Form
    changes_something = True
    submit: StrOrPromise
    warning: StrOrPromise = ""
    is_destructive = False

    def perform(self, values: dict[str, Any]) -> HttpResponse:
        """Make the change, or raise a ValidationError that says why not."""
        raise NotImplementedError

    def form_valid(self, form: forms.Form) -> HttpResponse:
        try:
            return self.perform(form.cleaned_data)
        except ValidationError as error:
            for field, problems in error.update_error_dict({}).items():
                form.add_error(field if field in form.fields else None, ValidationError(problems))
            return self.form_invalid(form)

    def done(self, message: StrOrPromise, then: str = "") -> HttpResponse:
        messages.success(self.request, message)
        return redirect(then or self.get_success_url())

    def show_once(self, heading: str, secret: str, advice: str, example: str = "") -> HttpResponse:
        """The secret goes into this response only, never into a session or a message."""
        context = self.get_context_data(heading=heading, secret=secret, advice=advice, example=example)
        return render(self.request, "portal/secret.html", context)


class Action(ClientView):
    """A button for owners, which needs no page of its own."""

    changes_something = True

    def perform(self) -> StrOrPromise:
        """Do it and say so, or raise a ValidationError that says why not."""
        raise NotImplementedError

    def get(self, request: HttpRequest) -> HttpResponse:
        """Where someone lands whose session had ended before they pressed the button."""
        return redirect(self.get_success_url())

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            messages.success(request, self.perform())
        except ValidationError as error:
            messages.error(request, " ".join(error.messages))
        return redirect(self.get_success_url())
