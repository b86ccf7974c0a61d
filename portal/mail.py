"""Mail to people, and the links in it."""

import logging

from django.conf import settings
from django.core.mail import EmailMessage
from django.http import HttpRequest

from webhooks.conf import conf
from webhooks.mailer import default_mailer, mail_is_set_up

logger = logging.getLogger("l2b.portal")


def public_link(request: HttpRequest, path: str) -> str:
    return conf.link(path) or request.build_absolute_uri(path)


def can_mail_links() -> bool:
    # Where any host is allowed, the request's own could point a victim's link at a stranger's site.
    return mail_is_set_up() and bool(conf.public_url or "*" not in settings.ALLOWED_HOSTS)


def send(letter: EmailMessage) -> bool:
    """Whether it was sent. A failure is only logged, since each backend has errors of its own."""
    try:
        return bool(default_mailer().send_messages([letter]))
    except Exception:
        logger.exception("The mail “%s” could not be sent.", letter.subject)
        return False
