"""The guide, the API reference and the changelog."""

from typing import Any

from django.apps import apps
from django.http import Http404
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from portal import guide
from portal.reference import Document
from portal.views.base import Page


class Guide(Page):
    template_name = "portal/guide.html"
    section = "guide"
    title = _("Guide")
    lead = _("The limits, the headers that report them, and what your code should do.")

    def content(self) -> dict[str, Any]:
        return {"parts": guide.GUIDE}


class Changelog(Page):
    template_name = "portal/guide.html"
    section = "changelog"
    title = _("Changelog")
    lead = _(
        "Additions ship within `/v1`. A breaking change comes as a new version, with a migration period."
    )

    def content(self) -> dict[str, Any]:
        return {"parts": guide.CHANGELOG}


def _document() -> Document | None:
    """The schema comes with the sandbox app, which a host project may leave out."""
    return (
        Document(import_string("l2b.sandbox.schema.openapi")()) if apps.is_installed("l2b.sandbox") else None
    )


class Reference(Page):
    template_name = "portal/reference.html"
    section = "reference"
    title = _("API reference")

    def content(self) -> dict[str, Any]:
        if (document := _document()) is None:
            return {}
        return {
            "introduction": document.openapi["info"]["description"].split("\n\n"),
            "groups": document.by_tag(),
        }


class Operation(Page):
    template_name = "portal/operation.html"
    section = "reference"

    def content(self) -> dict[str, Any]:
        document = _document()
        if document is None or (operation := document.operations.get(self.kwargs["operation"])) is None:
            raise Http404
        self.title = f"{operation['method']} {operation['path']}"
        responses = sorted(operation["responses"].items())
        return {
            "operation": operation,
            "tables": [
                (_("Parameters"), document.parameters(operation), True),
                (_("Request body"), document.body(operation.get("requestBody", {})), True),
                (_("Response body"), document.body(responses[0][1]), False),
            ],
            "responses": responses,
        }
