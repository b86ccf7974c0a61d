"""What counts as configuration."""

import re
from functools import cache
from typing import Any, NamedTuple

from django.apps import apps
from django.db.models import Field, Model

from ratelimits.encryption import EncryptedJSONField, EncryptedTextField

SECRET_NAME = re.compile(r"digest|secret|password")


class Tracking(NamedTuple):
    subject: tuple[str, ...]  # the fields that name a row
    ignored: tuple[str, ...] = ()  # the fields that L2B changes as it runs


TRACKED = {
    "l2b.AirlineCount": Tracking(("carrier",)),
    "l2b.Carrier": Tracking(("code",)),
    "l2b.Override": Tracking(("kind", "account", "carrier", "action"), ("is_settled",)),
    "l2b.Rule": Tracking(("environment", "client", "carrier", "action")),
    "l2b_gateway.Route": Tracking(("method", "path")),
    "l2b_gateway.Upstream": Tracking(("name",)),
    "l2b_portal.Invitation": Tracking(("client", "email"), ("invited_by",)),
    "l2b_portal.Membership": Tracking(("client", "user")),
    "l2b_ratelimits.Account": Tracking(("client", "environment")),
    "l2b_ratelimits.ApiKey": Tracking(
        ("account", "public_id"), ("previous_digest", "previous_signing_secret")
    ),
    "l2b_ratelimits.Client": Tracking(("code",)),
    "l2b_ratelimits.PartnerRequest": Tracking(("account", "kind")),
    "l2b_ratelimits.Plan": Tracking(("name",)),
    "l2b_webhooks.Channel": Tracking(
        ("client", "environment", "kind"),
        ("previous_secret", "busy_until", "failures", "failing_since", "last_error"),
    ),
}


@cache
def installed() -> dict[type[Model], Tracking]:
    return {model: TRACKED[model._meta.label] for model in apps.get_models() if model._meta.label in TRACKED}


def fields(model: type[Model]) -> "list[Field[Any, Any]]":
    ignored = installed()[model].ignored
    return [field for field in model._meta.fields if not field.primary_key and field.name not in ignored]


def is_encrypted(field: "Field[Any, Any]") -> bool:
    return isinstance(field, EncryptedJSONField | EncryptedTextField)


def is_secret(field: "Field[Any, Any]") -> bool:
    return is_encrypted(field) or bool(SECRET_NAME.search(field.name))
