"""What the console's own pages share."""

from collections.abc import Sequence
from typing import Any, TypeVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.http import url_has_allowed_host_and_scheme

from l2b.admin.read_only import ReadOnly

Row = TypeVar("Row", bound=Model)

STYLES = {"all": ["l2b/console.css"]}
MOST_LISTED = 10_000
PAGE_ROWS = 100


def render_page(
    model_admin: admin.ModelAdmin[Any], request: HttpRequest, name: str, title: str, **context: Any
) -> TemplateResponse:
    site = model_admin.admin_site
    request.current_app = site.name
    context |= site.each_context(request) | {"title": title, "opts": model_admin.opts}
    return TemplateResponse(request, f"l2b/admin/console/{name}.html", context)


def viewed_row(model_admin: admin.ModelAdmin[Row], request: HttpRequest, object_id: str) -> Row:
    if not model_admin.has_view_permission(request):
        raise PermissionDenied
    if (row := model_admin.get_object(request, object_id)) is None:
        raise Http404
    return row


def page_of(rows: Sequence[Any], request: HttpRequest) -> "Page[Any]":
    return Paginator(rows, PAGE_ROWS).get_page(request.GET.get("page"))


def go_back(model_admin: admin.ModelAdmin[Any], request: HttpRequest) -> HttpResponse:
    """To the page whose button was pressed."""
    page = request.POST.get("next")
    if page and url_has_allowed_host_and_scheme(page, allowed_hosts=None):
        return HttpResponseRedirect(page)
    return HttpResponseRedirect(reverse(f"{model_admin.admin_site.name}:index"))


class LargeTable(ReadOnly):
    # Related rows are prefetched: joined, they would be read for every row that is sorted or skipped.
    list_select_related: Any = ()
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    class Media:
        css = STYLES


class CappedPaginator(Paginator[Any]):
    """For a table too large to count: only the first rows of any selection can be paged through."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[:MOST_LISTED].count())
