from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from l2b.audit import staff

admin.site.site_header = admin.site.site_title = "L2B operations"
admin.site.index_template = "l2b/admin/console/front_page.html"
staff.watch()

urlpatterns = [
    path("", RedirectView.as_view(url="/portal/")),
    re_path(r"^(?P<pages>admin|portal)\Z", RedirectView.as_view(url="/%(pages)s/", query_string=True)),
    path("admin/", admin.site.urls),
    path("portal/", include("portal.urls")),
    path("", include("l2b.urls")),
    path("", include("l2b.monitoring.urls")),
    path("", include("l2b.sandbox.urls")),
    path("portal/", include("webhooks.urls")),
    path("", include("l2b.gateway.urls")),
]

handler400 = "l2b.site.errors.bad_request"
handler404 = "l2b.site.errors.not_found"
handler500 = "l2b.site.errors.server_error"
