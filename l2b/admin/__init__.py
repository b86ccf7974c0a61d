from l2b.admin import bookings, carriers, dimensions, rules, statements  # noqa: F401
