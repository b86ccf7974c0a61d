import base64
import secrets

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator, validate_email
from django.db import models

from ratelimits.encryption import EncryptedTextField
from ratelimits.models import Client, Environment


class Channel(models.Model):
    """Somewhere to send notices. One without a client is ops' own, and hears everything."""

    class Kind(models.TextChoices):
        WEBHOOK = "webhook"
        EMAIL = "email"
        DINGTALK = "dingtalk", "DingTalk"

    client = models.ForeignKey(Client, models.CASCADE, null=True, blank=True, related_name="channels")
    environment = models.CharField(max_length=8, choices=Environment, default=Environment.LIVE)
    kind = models.CharField(max_length=8, choices=Kind)
    target = EncryptedTextField(help_text="A URL, or an email address.")
    secret = EncryptedTextField(blank=True)
    keyword = models.CharField(max_length=64, blank=True, help_text="For a DingTalk robot in keyword mode.")

    def __str__(self) -> str:
        return f"{self.kind} of {self.client or 'ops'} ({self.environment})"

    def clean(self) -> None:
        validate = validate_email if self.kind == self.Kind.EMAIL else URLValidator(["http", "https"])
        try:
            validate(self.target)
        except ValidationError as error:
            raise ValidationError({"target": error}) from None
        if self.kind == self.Kind.WEBHOOK and not self.secret:
            self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
