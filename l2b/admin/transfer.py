"""Import and export as CSV and xlsx."""

import hashlib
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, re_path

from l2b.audit.actors import acting_through
from l2b.conf import MEGABYTE
from l2b.transfer.kind import Exportable, Kind, Report
from l2b.transfer.sheets.date_order import DATE_ORDERS
from l2b.transfer.sheets.reading import Source
from l2b.transfer.sheets.writing import MOST_XLSX_ROWS, download

MOST_UPLOADED_BYTES = 32 * MEGABYTE
MOST_DETAILS_SHOWN = 200


class ImportForm(forms.Form):
    file = forms.FileField(widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"}))
    dates = forms.ChoiceField(choices={"": "as the file shows"} | DATE_ORDERS, required=False)

    def clean_file(self) -> Any:
        if self.cleaned_data["file"].size > MOST_UPLOADED_BYTES:
            raise ValidationError(
                f"The limit here is {MOST_UPLOADED_BYTES // MEGABYTE} MB. Use `l2b import`."
            )
        return self.cleaned_data["file"]

    def fingerprint(self) -> str:
        """The server keeps no upload: the browser sends it again, and this shows that it is the same one."""
        digest = hashlib.sha256(self.cleaned_data["dates"].encode())
        for chunk in self.cleaned_data["file"].chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def source(self) -> Source:
        upload = self.cleaned_data["file"]
        return Source(upload.file, upload.name, self.cleaned_data["dates"])


def list_shown(model_admin: admin.ModelAdmin[Any], request: HttpRequest) -> ChangeList:
    """The list as this user would see it under the request's filters."""
    if not model_admin.has_view_permission(request):
        raise PermissionDenied
    try:
        return model_admin.get_changelist_instance(request)
    except IncorrectLookupParameters as error:
        raise BadRequest(error) from error


class Importable(admin.ModelAdmin[Any]):
    """For a ModelAdmin whose rows can be imported."""

    table: Kind

    def has_import_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perms(
            [f"{self.opts.app_label}.{verb}_{self.opts.model_name}" for verb in ("add", "change")]
        )

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.import_view)
        return [path("import/", view, name=self._url_name("import")), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        if isinstance(response, TemplateResponse) and response.context_data and "cl" in response.context_data:
            # The buttons go on top of whichever template the list has.
            response.context_data["list_template"] = response.resolve_template(response.template_name)
            response.context_data["may_import"] = self.has_import_permission(request)
            response.context_data["may_export"] = isinstance(self, Transferable)
            response.template_name = "l2b/admin/list_with_transfer.html"
        return response

    def import_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_import_permission(request):
            raise PermissionDenied
        form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
        preview = {}
        if form.is_valid():
            fingerprint, source = form.fingerprint(), form.source()
            is_confirmed = "import" in request.POST and request.POST.get("confirm") == fingerprint
            try:
                with acting_through("admin import"):
                    report = self.table.load(source, dry_run=not is_confirmed)
            except ValidationError as error:
                form.add_error(None, error)
            else:
                if is_confirmed:
                    return self._announce(request, report)
                details = report.details[:MOST_DETAILS_SHOWN]
                warnings = [*source.warnings, *report.effects]
                preview = {
                    "report": report,
                    "warnings": warnings,
                    "details": details,
                    "fingerprint": fingerprint,
                }
        page = {
            "title": f"Import {self.opts.verbose_name_plural}",
            "opts": self.opts,
            "form": form,
            "layout": self.table.layout,
        }
        return TemplateResponse(
            request, "l2b/admin/import.html", self.admin_site.each_context(request) | page | preview
        )

    def _announce(self, request: HttpRequest, report: Report) -> HttpResponse:
        self.message_user(request, f"Imported: {report.summary}", messages.SUCCESS)
        for effect in report.effects:
            self.message_user(request, effect, messages.WARNING)
        return self._back_to_list()

    def _back_to_list(self) -> HttpResponse:
        return redirect(f"{self.admin_site.name}:{self._url_name('changelist')}")

    def _url_name(self, page: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{page}"


class Transferable(Importable):
    """For one whose rows can be exported too."""

    table: Exportable

    def get_urls(self) -> list[URLPattern]:
        export = self.admin_site.admin_view(self.export_view)
        return [re_path(r"^export\.(csv|xlsx)$", export, name=self._url_name("export")), *super().get_urls()]

    def export_view(self, request: HttpRequest, extension: str) -> HttpResponseBase:
        listed = list_shown(self, request)
        if extension == "xlsx" and listed.result_count > MOST_XLSX_ROWS:
            advice = f"A sheet holds {MOST_XLSX_ROWS:,} rows. Filter the list, or export it as CSV."
            self.message_user(request, advice, messages.ERROR)
            return self._back_to_list()
        name = f"{self.opts.verbose_name_plural}.{extension}"
        return download(name, self.table.layout.columns, self.table.dump(listed.queryset))
