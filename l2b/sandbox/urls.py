from django.urls import path

from l2b.sandbox.routing import OPERATIONS
from l2b.schema.views import serve

app_name = "l2b_sandbox"
urlpatterns = [path("v1/schema", serve, name="schema"), *(operation.url for operation in OPERATIONS)]
