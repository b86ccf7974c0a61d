from django.contrib import admin
from django.http import JsonResponse
from django.urls import include, path
from rest_framework.routers import SimpleRouter

from agency import views

router = SimpleRouter(trailing_slash=False)
router.register("orders", views.Orders, basename="order")

urlpatterns = [
    path("admin/", admin.site.urls),
    path("status", lambda request: JsonResponse({"up": True})),  # unmarked, so it needs no key
    path("search", views.search),
    path("fares/<carrier>", views.Fare.as_view()),
    path("", include(router.urls)),
    path("", include("l2b.urls")),  # /v1/usage
]
