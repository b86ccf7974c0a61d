"""Ops' pages."""

from django.apps import apps

# The template engine imports the console in any project, with an admin or without.
if apps.is_installed("django.contrib.admin"):
    from l2b.admin import (
        airline_counts,
        audit,
        bookings,
        carriers,
        contracts,
        dashboard,
        dimensions,
        keys,
        overrides,
        reports,
        rules,
        savings,
        statements,
    )
