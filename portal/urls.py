from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from portal import views

app_name = "l2b_portal"
urlpatterns = [
    path("", views.home, name="home"),
    path(
        "login/",
        LoginView.as_view(template_name="portal/login.html", next_page="l2b_portal:home"),
        name="login",
    ),
    path("logout/", LogoutView.as_view(next_page="l2b_portal:login"), name="logout"),
]
