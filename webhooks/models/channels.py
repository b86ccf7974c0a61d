from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import models
from django.db.models import Q
from pyreqwest.http import Url

from ratelimits.encryption import EncryptedTextField
from ratelimits.models import Client, Environment
from webhooks import events, targets
from webhooks.events import Language
from webhooks.mailer import mail_is_set_up
from webhooks.no_mail import NOT_SET_UP


class ChannelQuerySet(models.QuerySet["Channel"]):
    def listening(self) -> Self:
        return self.filter(disabled_at=None, awaits_confirmation=False)

    def failing(self) -> Self:
        """Those whose latest attempt failed, including the ones disabled for it."""
        return self.filter(~Q(failing_since=None))


class Channel(models.Model):
    """Somewhere to send notices. One without a client is ops' own, and hears about every client."""

    class Kind(models.TextChoices):
        WEBHOOK = "webhook"
        EMAIL = "email"
        DINGTALK = "dingtalk", "DingTalk"

    client = models.ForeignKey(
        Client, models.CASCADE, null=True, blank=True, related_name="channels", help_text="Empty for ops."
    )
    environment = models.CharField(max_length=8, choices=Environment, default=Environment.LIVE)
    kind = models.CharField(max_length=8, choices=Kind)
    target = EncryptedTextField(help_text="A URL, or an email address.")
    secret = EncryptedTextField(blank=True)
    keyword = models.CharField(max_length=64, blank=True, help_text="For a DingTalk robot in keyword mode.")
    language = models.CharField(max_length=8, choices=Language, default=Language.ENGLISH)
    events = ArrayField(
        models.CharField(max_length=64), default=list, blank=True, help_text="Choose none to hear them all."
    )

    awaits_confirmation = models.BooleanField(default=False, editable=False)
    previous_secret = EncryptedTextField(blank=True, editable=False)
    previous_secret_until = models.DateTimeField(null=True, editable=False)
    busy_until = models.DateTimeField(
        null=True, editable=False, help_text="A worker is sending to it, or the receiver needs a pause."
    )
    failures = models.PositiveIntegerField(default=0, editable=False, help_text="In a row.")
    failing_since = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    disabled_at = models.DateTimeField(null=True, editable=False)

    objects = ChannelQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.kind} of {self.client or 'ops'} ({self.environment})"

    @property
    def shown_target(self) -> str:
        """Safe to print: the rest of a URL may be a credential."""
        return self.target if self.kind == self.Kind.EMAIL else Url(self.target).host_str or ""

    @property
    def robot(self) -> str | None:
        """Several channels may name one DingTalk robot, and then share its rate limit."""
        return (targets.access_token(self.target) or self.target) if self.kind == self.Kind.DINGTALK else None

    @property
    def status(self) -> str:
        if self.disabled_at:
            return "disabled"
        if self.awaits_confirmation:
            return "unconfirmed"
        return "failing" if self.problem else "working"

    @property
    def problem(self) -> str:
        """Why notices are not arriving, or ""."""
        return NOT_SET_UP if self.kind == self.Kind.EMAIL and not mail_is_set_up() else self.last_error

    def hears(self, event_type: str) -> bool:
        return not self.events or event_type in self.events or not events.TYPES[event_type].optional

    def secrets_at(self, moment: datetime) -> list[str]:
        overlaps = self.previous_secret_until is not None and moment < self.previous_secret_until
        return [self.secret, self.previous_secret] if overlaps else [self.secret]

    def clean(self) -> None:
        if self.kind and self.target:
            with _problem_of("target"):
                self._validate_target()
        if self.kind == self.Kind.WEBHOOK:
            self.secret = self.secret or targets.new_secret()
            with _problem_of("secret"):
                targets.validate_secret(self.secret)
        known = [name for name, _ in events.choices(for_ops=self.client is None)]
        if unknown := [name for name in self.events or () if name not in known]:
            raise ValidationError({"events": f"“{unknown[0]}” is not one of {', '.join(known)}."})

    def _validate_target(self) -> None:
        if self.kind == self.Kind.EMAIL:
            validate_email(self.target)
            # Django accepts these, and the operator's mail server would deliver them inside its network.
            if self.awaits_confirmation and self.target.endswith(("@localhost", "]")):
                raise ValidationError("Enter an address at a public domain.")
        else:
            targets.validate_url(self.target)


@contextmanager
def _problem_of(field: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({field: error}) from None
