"""Logins, to the portal and to the admin."""

from datetime import timedelta

from l2b.site.settings.base import INSTALLED_APPS, MIDDLEWARE

INSTALLED_APPS.append("axes")
MIDDLEWARE.append("axes.middleware.AxesMiddleware")
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]

# A name is locked only at the address that guessed, so that a stranger cannot lock its owner out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_CLIENT_IP_CALLABLE = "portal.throttling.address_of"
AXES_LOCKOUT_CALLABLE = "portal.throttling.locked_out"

PASSWORD_RESET_TIMEOUT = 3600
