from django.urls import path

from l2b.views import UsageView

app_name = "l2b"
urlpatterns = [path("v1/usage", UsageView.as_view(), name="usage")]
