"""Apps, middleware and templates."""

from pathlib import Path

import environ

from l2b.site.data import DataFolder

env = environ.Env()

L2B_DATA = DataFolder(Path(env.str("L2B_DATA", default=".l2b")))

SECRET_KEY = env.str("SECRET_KEY", default="") or L2B_DATA.stored_secret_key()
SECRET_KEY_FALLBACKS = env.list("SECRET_KEY_FALLBACKS", default=[])
ALLOWED_HOSTS = env.list("L2B_ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])

INSTALLED_APPS = [
    "portal",
    "l2b",
    "l2b.gateway",
    "l2b.sandbox",
    "webhooks",
    "ratelimits",
    "axes",
    "rest_framework",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "l2b.monitoring.middleware.MonitoringMiddleware",
    "l2b.gateway.middleware.MissedRouteMiddleware",
    "l2b.gate.middleware.GateMiddleware",
    "l2b.site.pages.PublicAddressMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "l2b.audit.middleware.audit_middleware",
    "ratelimits.middleware.UnreadableSecretsMiddleware",
]
ROOT_URLCONF = "l2b.site.urls"
ASGI_APPLICATION = "l2b.site.asgi.application"
WSGI_APPLICATION = "l2b.site.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A checkout keeps its templates here. A built package has them inside each app.
        "DIRS": [Path(__file__).parents[3] / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
