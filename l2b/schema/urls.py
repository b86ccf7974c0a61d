"""For a project without the test supplier, whose own URLs have this one too."""

from django.urls import path

from l2b.schema.views import serve

app_name = "l2b_schema"
urlpatterns = [path("v1/schema", serve, name="schema")]
