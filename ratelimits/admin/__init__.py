from ratelimits.admin import clients, keys, plans

__all__ = ["clients", "keys", "plans"]
