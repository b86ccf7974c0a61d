"""Include these last: they answer every path that nothing else does."""

from django.urls import re_path

from l2b.gateway import unlisted
from l2b.gateway.paths import RESERVED

app_name = "l2b_gateway"
urlpatterns = [re_path(f"^(?!{RESERVED.pattern.removeprefix('/')})", unlisted.view)]
