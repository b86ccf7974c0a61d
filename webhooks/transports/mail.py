"""Email, through whichever backend Django is set up with."""

from collections.abc import Sequence
from contextlib import suppress
from smtplib import SMTPRecipientsRefused
from typing import Any

from django.core import mail
from django.template.loader import render_to_string

from webhooks.conf import conf
from webhooks.events import Message, in_language
from webhooks.models import Channel
from webhooks.no_mail import NOT_SET_UP, mail_is_set_up
from webhooks.transports.base import DIGEST, WHAT_TO_DO, Due, Failure, Parcel, Transport, Verdict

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


def connect() -> Any:
    # Django's default is to wait for ever.
    return mail.get_connection(timeout=conf.outbound_seconds)


class Mail(Transport):
    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self.connection = connect()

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
            self.connection.open()
            self.connection.send_messages([letter])
        except SMTPRecipientsRefused as error:
            ((code, _),) = error.recipients.values()
            raise Failure(f"The mail server refused the address, with code {code}.") from None
        except OSError as error:
            self.close()
            raise Failure(f"The operator's mail server failed: {error}", Verdict.OUR_FAULT) from None

    def close(self) -> None:
        with suppress(OSError):
            self.connection.close()
