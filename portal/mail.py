"""Links that are sent to people."""

from django.conf import settings
from django.http import HttpRequest

from webhooks.conf import conf
from webhooks.no_mail import mail_is_set_up


def public_link(request: HttpRequest, path: str) -> str:
    return conf.link(path) or request.build_absolute_uri(path)


def can_mail_links() -> bool:
    # Where any host is allowed, the request's own could point a victim's link at a stranger's site.
    return mail_is_set_up() and bool(conf.public_url or "*" not in settings.ALLOWED_HOSTS)
