from l2b.admin import bookings, carriers, contracts, dashboard, dimensions, overrides, rules, statements  # noqa: F401
