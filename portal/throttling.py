"""What django-axes asks of the site."""

from ipaddress import IPv6Address, ip_network
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from portal.responses import explain
from ratelimits.core.addresses import client_address, parse_address


def address_of(request: HttpRequest) -> str | None:
    address = parse_address(client_address(request.META))
    if isinstance(address, IPv6Address):
        # One machine has a whole /64 to guess from.
        return str(ip_network((address, 64), strict=False).network_address)
    return str(address) if address else None


def locked_out(request: HttpRequest, *details: Any) -> HttpResponse:
    minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
    advice = _("Logging in with this name from your address is paused. Try again in %(minutes)s minutes.")
    return explain(request, _("Too many failed logins"), advice % {"minutes": minutes}, status=429)
