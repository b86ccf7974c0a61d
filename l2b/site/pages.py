"""The paths that browsers visit, as against those that programs call."""

import re
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

from ratelimits.conf import conf
from ratelimits.core.addresses import Networks

PAGES = re.compile(r"(?:admin|portal|static)(?:/|\Z)|\Z")


def is_page(request: HttpRequest) -> bool:
    return PAGES.match(request.path_info, 1) is not None


class PublicAddressMiddleware:
    """Works out the scheme that a browser used, and checks the host. Put it before SecurityMiddleware.

    Django's SECURE_PROXY_SSL_HEADER would believe the forwarded protocol from anyone.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self.proxies = Networks(conf.trusted_proxies)

    def __call__(self, request: HttpRequest) -> HttpResponse:
        meta = request.META
        claims_https = meta.get("HTTP_X_FORWARDED_PROTO", "").partition(",")[0].strip().lower() == "https"
        if claims_https and meta["REMOTE_ADDR"] in self.proxies:
            meta["wsgi.url_scheme"] = getattr(request, "scope", {})["scheme"] = "https"
        if is_page(request):
            try:
                request.get_host()
            except DisallowedHost:
                return _misconfigured("name this host in L2B_PUBLIC_URL or L2B_ALLOWED_HOSTS")
            # The redirect to HTTPS would come back through the same proxy for ever.
            if claims_https and settings.SECURE_SSL_REDIRECT and not request.is_secure():
                return _misconfigured(f"list the proxy at {meta['REMOTE_ADDR']} in L2B_TRUSTED_PROXIES")
        return self.get_response(request)


def _misconfigured(remedy: str) -> HttpResponse:
    message = f"L2B does not serve pages at this address. Its operator must {remedy}.\n"
    return HttpResponseBadRequest(message, content_type="text/plain")
