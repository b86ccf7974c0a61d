from django.urls import path

from l2b.monitoring import views

urlpatterns = [path("healthz", views.healthz), path("readyz", views.readyz), path("metrics", views.metrics)]
