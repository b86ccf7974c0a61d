import environ

import l2b

env = environ.Env()

SECRET_KEY = env.str("SECRET_KEY")
ALLOWED_HOSTS = ["localhost", "127.0.0.1"]
ROOT_URLCONF = "agency.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
AIRLINE_URL = env.str("AIRLINE_URL", default="http://127.0.0.1:9000")

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.postgres",
    "rest_framework",
    "agency",
    "l2b",
    "ratelimits",
    "webhooks",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "l2b.gate.middleware.GateMiddleware",
]
DATABASES = {"default": env.db_url("DATABASE_URL") | {"ATOMIC_REQUESTS": True}}
CACHES = {"default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": env.str("REDIS_URL")}}
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["l2b.CallerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
}

CELERY_BROKER_URL = env.str("BROKER_URL", default=env.str("REDIS_URL"))
CELERY_BEAT_SCHEDULE = l2b.BEAT_SCHEDULE
