from ratelimits.admin import clients, idempotency, keys, plans, requests
