"""What a channel's target and secret may be."""

import base64
import secrets
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from django.core.exceptions import ValidationError
from pyreqwest.http import Url

from webhooks import guard

LONGEST_URL = 2048
LOOKUP_SECONDS = 2
DINGTALK_HOSTS = ("oapi.dingtalk.com", "oapi.dingtalk.io")
SECRET_PREFIX = "whsec_"


def validate_url(target: str) -> None:
    # Read by the parser that will send to it, so that the two cannot disagree about the host.
    try:
        url = Url(target)
        urlsplit(target)
    except ValueError:
        url = None
    if url is None or url.scheme not in ("http", "https") or not url.host_str or len(target.split()) > 1:
        raise ValidationError("Enter a URL that starts with https:// or http://, with no spaces.")
    if len(target) > LONGEST_URL:
        raise ValidationError(f"A URL may have at most {LONGEST_URL} characters.")
    if url.host_str not in DINGTALK_HOSTS:
        try:
            # DNS may be down for now, and the address is checked again before every send.
            with suppress(OSError):
                guard.checked_addresses(url.host_str, LOOKUP_SECONDS)
        except guard.InternalAddress as error:
            raise ValidationError(str(error)) from None


def access_token(robot_url: str) -> str:
    return parse_qs(urlsplit(robot_url).query).get("access_token", [""])[0]


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signing_key(secret: str) -> bytes:
    return base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)


def validate_secret(secret: str) -> None:
    with suppress(ValueError):
        if 24 <= len(signing_key(secret)) <= 64:
            return
    raise ValidationError(
        f"A signing secret is {SECRET_PREFIX} and 24 to 64 bytes in base64. Leave it empty to have one made."
    )
