"""Include these last: they answer every path that nothing else does."""

from django.urls import re_path

from l2b.gateway.paths import RESERVED
from l2b.gateway.views import unlisted

app_name = "l2b_gateway"
urlpatterns = [re_path(f"^(?!{RESERVED.pattern.removeprefix('/')})", unlisted)]
