from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

admin.site.site_header = admin.site.site_title = "L2B operations"

urlpatterns = [
    path("", RedirectView.as_view(url="/portal/")),
    path("admin/", admin.site.urls),
    path("portal/", include("portal.urls")),
    path("", include("l2b.urls")),
    path("", include("l2b.monitoring.urls")),
    path("", include("l2b.sandbox.urls")),
    path("portal/", include("webhooks.urls")),
    path("", include("l2b.gateway.urls")),
]
