from django.urls import path

from webhooks import views

app_name = "l2b_webhooks"

urlpatterns = [path("confirm-address/<str:token>/", views.confirm, name="confirm")]
