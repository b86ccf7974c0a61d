"""The project's own way to send mail: MAILERS since Django 6.1, or else the EMAIL_* settings."""

from django.conf import settings
from django.core import mail
from django.core.mail.backends import smtp
from django.core.mail.backends.base import BaseEmailBackend

from webhooks import no_mail
from webhooks.conf import conf

NO_MAIL = f"{no_mail.__name__}.EmailBackend"
mailers = getattr(mail, "mailers", None)


def mail_is_set_up() -> bool:
    if mailers is not None and (configured := getattr(settings, "MAILERS", None)) is not None:
        return "default" in configured and configured["default"].get("BACKEND") != NO_MAIL
    return settings.EMAIL_BACKEND != NO_MAIL


def default_mailer() -> BaseEmailBackend:
    mailer: BaseEmailBackend = mail.get_connection() if mailers is None else mailers.default
    if isinstance(mailer, smtp.EmailBackend):
        # Django's default is to wait for ever.
        mailer.timeout = conf.outbound_seconds
    return mailer
