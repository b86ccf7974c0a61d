"""The standalone site's settings, all from the environment. L2B reads its `L2B_*` variables itself."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from l2b.schedule import BEAT_SCHEDULE
from l2b.site.data import DataFolder
from l2b.site.database import Connection

env = environ.Env()

L2B_DATA = DataFolder(Path(env.str("L2B_DATA", default=".l2b")))

SECRET_KEY = env.str("SECRET_KEY", default="") or L2B_DATA.stored_secret_key()
SECRET_KEY_FALLBACKS = env.list("SECRET_KEY_FALLBACKS", default=[])
ALLOWED_HOSTS = env.list("L2B_ALLOWED_HOSTS", default=["localhost", "127.0.0.1", "[::1]"])

INSTALLED_APPS = [
    "portal",
    "l2b",
    "l2b.gateway",
    "webhooks",
    "ratelimits",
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
    "l2b.gateway.middleware.GatewayMiddleware",
    "l2b.gate.middleware.GateMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "l2b.site.urls"
WSGI_APPLICATION = "l2b.site.wsgi.application"

DATABASES = {"default": env.db_url_config(env.str("DATABASE_URL", default="") or L2B_DATA.database_url)}
DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
DATABASES["default"]["OPTIONS"] = {
    "connect_timeout": 3,
    "pool": {
        "min_size": 1,
        "max_size": 16,
        "timeout": 3,
        "reconnect_timeout": 2,
        "connection_class": Connection,
    },
} | DATABASES["default"].get("OPTIONS", {})

REDIS_URL = env.str("REDIS_URL", default="") or L2B_DATA.redis_url
CACHES: dict[str, Any] = {
    "default": {
        "BACKEND": "django_redis.cache.RedisCache",
        "LOCATION": REDIS_URL,
        "KEY_PREFIX": "l2b:cache",
        "OPTIONS": {"SOCKET_TIMEOUT": 1, "SOCKET_CONNECT_TIMEOUT": 1},
    }
}

CELERY_BROKER_URL = env.str("L2B_BROKER_URL", default=REDIS_URL.replace("unix://", "redis+socket://", 1))
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}
if sentinels := env.list("L2B_REDIS_SENTINELS", default=[]):
    # The host in REDIS_URL is then the name by which the sentinels know the master.
    master = urlsplit(REDIS_URL)
    credentials, at, master_name = master.netloc.rpartition("@")
    sentinel_options = {"socket_timeout": 0.2, "password": env.str("L2B_SENTINEL_PASSWORD", default=None)}
    CACHES["default"]["OPTIONS"] |= {
        "CLIENT_CLASS": "django_redis.client.SentinelClient",
        "CONNECTION_FACTORY": "django_redis.pool.SentinelConnectionFactory",
        "SENTINELS": [
            (url.hostname, url.port or 26379) for url in (urlsplit(f"//{each}") for each in sentinels)
        ],
        "SENTINEL_KWARGS": sentinel_options,
    }
    CELERY_BROKER_URL = ";".join(f"sentinel://{credentials}{at}{each}{master.path}" for each in sentinels)
    CELERY_BROKER_TRANSPORT_OPTIONS |= {"master_name": master_name, "sentinel_kwargs": sentinel_options}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "l2b"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULE = BEAT_SCHEDULE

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

LOGIN_URL = "l2b_portal:login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"psycopg.pool": {"level": "ERROR"}},
}
