"""PostgreSQL, Redis and Celery's broker."""

from typing import Any
from urllib.parse import urlsplit

from redis.sentinel import SentinelManagedSSLConnection

from l2b.schedule import BEAT_SCHEDULE
from l2b.site import tls
from l2b.site.database import Connection
from l2b.site.settings.base import L2B_DATA, env

DATABASES = {"default": env.db_url_config(env.str("DATABASE_URL", default="") or L2B_DATA.database_url)}
DATABASES["default"]["CONN_HEALTH_CHECKS"] = True
# Django opens them outside transactions, where PgBouncer's transaction mode loses them.
DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True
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

CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1)
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}
redis_tls = tls.redis_options(REDIS_URL)
if sentinels := env.list("L2B_REDIS_SENTINELS", default=[]):
    # The host in REDIS_URL is then the name by which the sentinels know the master.
    master = urlsplit(REDIS_URL)
    credentials, at, master_name = master.netloc.rpartition("@")
    sentinel_options = {
        "socket_timeout": 0.2,
        "socket_connect_timeout": 0.2,
        "password": env.str("L2B_SENTINEL_PASSWORD", default=None),
        # A sentinel serves TLS exactly when it uses TLS towards the master.
        "ssl": bool(redis_tls),
    } | redis_tls
    CACHES["default"]["OPTIONS"] |= {
        "CLIENT_CLASS": "django_redis.client.SentinelClient",
        "CONNECTION_FACTORY": "django_redis.pool.SentinelConnectionFactory",
        "CONNECTION_POOL_KWARGS": {"connection_class": SentinelManagedSSLConnection} if redis_tls else {},
        "SENTINELS": [
            (url.hostname, url.port or 26379) for url in (urlsplit(f"//{each}") for each in sentinels)
        ],
        "SENTINEL_KWARGS": sentinel_options,
    }
    CELERY_BROKER_URL = ";".join(f"sentinel://{credentials}{at}{each}{master.path}" for each in sentinels)
    CELERY_BROKER_TRANSPORT_OPTIONS |= {"master_name": master_name, "sentinel_kwargs": sentinel_options}
CELERY_BROKER_URL, CELERY_BROKER_USE_SSL = tls.for_broker(
    env.str("L2B_BROKER_URL", default="") or CELERY_BROKER_URL, behind_sentinels=redis_tls
)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# Otherwise the worker exits when Redis is full or read-only.
CELERY_BROKER_CHANNEL_ERROR_RETRY = True
CELERY_TASK_DEFAULT_QUEUE = "l2b"
CELERY_WORKER_CONSUMER = "l2b.site.celery:QueueConsumer"
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULE = BEAT_SCHEDULE
