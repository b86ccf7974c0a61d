"""The guide, the API reference and the changelog."""

from typing import Any

from django.http import Http404
from django.utils.translation import gettext_lazy as _

from l2b.schema.document import openapi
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


class Reference(Page):
    template_name = "portal/reference.html"
    section = "reference"
    title = _("API reference")

    def content(self) -> dict[str, Any]:
        document = Document(openapi())
        return {
            "introduction": document.openapi["info"]["description"].split("\n\n"),
            "groups": list(document.by_tag().items()),
        }


class Operation(Page):
    template_name = "portal/operation.html"
    section = "reference"

    def content(self) -> dict[str, Any]:
        document = Document(openapi())
        if (operation := document.operations.get(self.kwargs["operation"])) is None:
            raise Http404
        method = _("ANY") if operation["method"] == "*" else operation["method"]
        self.title = f"{method} {operation['path']}"
        responses = document.responses(operation)
        success = document.body(next(iter(responses.values()))) if operation["hasBodies"] else []
        return {
            "operation": operation,
            "facts": document.facts(operation),
            "tables": [
                (_("Parameters"), document.parameters(operation), True),
                (_("Request body"), document.body(operation.get("requestBody", {})), True),
                (_("Response body"), success, False),
                (_("Response headers"), document.headers(operation), False),
            ],
            "responses": responses.items(),
        }
