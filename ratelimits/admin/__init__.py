from ratelimits.admin import clients, idempotency, keys, plans, requests  # noqa: F401
