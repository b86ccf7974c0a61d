"""The mail backend of a site that has no EMAIL_URL."""

from collections.abc import Sequence
from smtplib import SMTPException

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

NOT_SET_UP = "Mail is not set up. The operator must set EMAIL_URL, or their own project's default mailer."


class EmailBackend(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        if self.fail_silently:
            return 0
        raise SMTPException(NOT_SET_UP)
