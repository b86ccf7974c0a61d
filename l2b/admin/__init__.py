from l2b.admin import (
    audit,
    bookings,
    carriers,
    contracts,
    dashboard,
    dimensions,
    keys,
    overrides,
    rules,
    statements,
)
