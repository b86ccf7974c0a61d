"""Email, through whichever backend Django is set up with."""

from collections.abc import Sequence
from contextlib import suppress
from smtplib import SMTPDataError, SMTPRecipientsRefused
from typing import Any

from django.core import mail
from django.core.mail.backends.base import BaseEmailBackend
from django.template.loader import render_to_string
from django.utils.encoding import force_str

from webhooks.conf import conf
from webhooks.events import Message, in_language
from webhooks.mailer import default_mailer, mail_is_set_up
from webhooks.models import Channel
from webhooks.no_mail import NOT_SET_UP
from webhooks.transports.base import DIGEST, WHAT_TO_DO, Due, Failure, Parcel, Transport, Verdict
from webhooks.transports.smtp_replies import verdict_on

# More than this many at once go as one digest.
MOST_MAILS = 10


def compose(messages: Sequence[Message], language: str, to: str) -> mail.EmailMultiAlternatives:
    def say(words: Any) -> str:
        return in_language(words, language)

    is_digest = len(messages) > 1
    subject = say(DIGEST.fill(count=len(messages)) if is_digest else messages[0].title)
    context = {
        "language": language,
        "subject": subject,
        "notices": [
            {
                "title": say(message.title) if is_digest else "",
                "summary": say((is_digest and message.brief) or message.summary),
                "facts": [] if is_digest else [(say(name), say(value)) for name, value in message.facts],
                "link": message.link,
            }
            for message in messages
        ],
        "what_to_do": say(WHAT_TO_DO),
        "advice": list(dict.fromkeys(say(line) for message in messages for line in message.advice)),
    }
    letter = mail.EmailMultiAlternatives(
        " ".join(subject.split()),
        render_to_string("webhooks/mail.txt", context),
        to=[to],
        headers={"Auto-Submitted": "auto-generated"},
    )
    letter.attach_alternative(render_to_string("webhooks/mail.html", context), "text/html")
    return letter


class Mail(Transport):
    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self.mailer: BaseEmailBackend | None = None

    def pack(self, deliveries: Sequence[Due]) -> Sequence[Parcel]:
        return [deliveries] if len(deliveries) > MOST_MAILS else super().pack(deliveries)

    def send(self, parcel: Parcel) -> None:
        if not mail_is_set_up():
            raise Failure(NOT_SET_UP, Verdict.OUR_FAULT)
        if self.channel.awaits_confirmation and not conf.public_url:
            raise Failure("No link can be made. The operator must set L2B_PUBLIC_URL.", Verdict.OUR_FAULT)
        letter = compose([each.message for each in parcel], self.channel.language, self.channel.target)
        letter.extra_headers["X-Notification-Id"] = parcel[0].notification_id
        try:
            self.mailer = self.mailer or default_mailer()
            self.mailer.open()
            sent = self.mailer.send_messages([letter])
        except SMTPRecipientsRefused as error:
            (reply,) = error.recipients.values()
            raise self._refusal(*reply) from None
        except SMTPDataError as error:
            raise self._refusal(error.smtp_code, error.smtp_error) from None
        except OSError as error:
            raise self._operators_fault(str(error)) from None
        if sent == 0:
            raise self._operators_fault("it sent nothing, and gave no reason.")

    def close(self) -> None:
        if self.mailer:
            with suppress(OSError):
                self.mailer.close()

    def _refusal(self, code: int, reply: bytes | str) -> Failure:
        words = force_str(reply, errors="replace")
        verdict = verdict_on(code, words)
        if verdict == Verdict.OUR_FAULT:
            return self._operators_fault(f"{code} {words}")
        return Failure(f"The mail server refused the address or the message, with code {code}.", verdict)

    def _operators_fault(self, cause: str) -> Failure:
        self.close()
        return Failure(f"The operator's mail server failed: {cause}", Verdict.OUR_FAULT)
