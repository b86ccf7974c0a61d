from l2b.admin import bookings, carriers, dimensions, rules

__all__ = ["bookings", "carriers", "dimensions", "rules"]
