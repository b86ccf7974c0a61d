from django.urls import path

from l2b.bookings.ingest import views as ops
from l2b.views import UsageView

app_name = "l2b"
urlpatterns = [
    path("v1/usage", UsageView.as_view(), name="usage"),
    path("v1/ops/bookings", ops.bookings, name="ops-bookings"),
]
