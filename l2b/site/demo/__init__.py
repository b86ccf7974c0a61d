"""`l2b up --demo`: four partners with a week of history, a supplier, and traffic between them."""

import os
import secrets
import threading
import time
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import transaction

from l2b.site.demo import airline, seed, traffic
from l2b.site.demo.supplier import Supplier
from ratelimits.models import Environment
from webhooks.models import Channel

OPS_LOGIN = "demo-ops"
PARTNER_LOGIN = "demo-partner"


class Demo:
    def __init__(self, url: str) -> None:
        self.url = url
        self.supplier = Supplier()
        self.mail_folder = _mail_folder()
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self.keys = seed.plant(self.supplier.url, time.time())
        self.passwords = _make_logins()
        if self.mail_folder:
            _add_mail_channels()
        self.supplier.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self.supplier.stop()

    def start_traffic(self) -> None:
        for caller in (
            *(traffic.Checker(self.url, self.keys[each.code, "live"], each) for each in seed.PARTNERS),
            traffic.Booker(self.url, self.keys[airline.BOOKER, "live"]),
            traffic.Shopper(self.url, self.keys[airline.BOOKER, "live"]),
            traffic.Robot(self.url, self.keys[airline.ROBOT, "live"]),
        ):
            threading.Thread(target=caller.run, args=[self._stopping], daemon=True).start()

    def instructions(self) -> str:
        offers = '{"outboundSegments": [{"carrier": "VJ", "fromCity": "SGN", "toCity": "HAN"}]}'
        lines = [
            "",
            "Logins, new at each start",
            f"  Admin   {OPS_LOGIN}  {self.passwords[OPS_LOGIN]}",
            f"  Portal  {PARTNER_LOGIN}  {self.passwords[PARTNER_LOGIN]}",
            "",
            "Keys",
            *(
                f"  {code:<12}{environment:<9}{key}"
                for (code, environment), key in self.keys.items()
                if code != airline.ROBOT
            ),
            "",
            "Within a minute, on VJ VERIFY",
            *(f"  {partner.code:<12}{partner.story}" for partner in seed.PARTNERS),
            "",
            f"Within a minute, on {airline.CARRIER}, whose contract is enforced and stays below 100%",
            *(f"  {code:<12}{story}" for code, story in airline.STORIES.items()),
            "",
            "Within two minutes, on searches from MNL",
            f"  {airline.BOOKER:<12}has most of its repeats reused: longest to SIN, whose fares stay put, "
            "and least to CEB",
            *(["", f"Mail, such as their notices, lands in {self.mail_folder}"] if self.mail_folder else []),
            "",
            "Try",
            self._curl(seed.PARTNERS[0].code, "getOffers.do", offers),
            "",
            "Search twice, and see Cache-Status and Age",
            self._curl(airline.BOOKER, "search.do", '{"fromCity": "MNL", "toCity": "SIN"}'),
            "",
            "Search as the robot, which takes only live answers",
            self._curl(airline.ROBOT, "search.do", '{"fromCity": "KUL", "toCity": "SIN"}')
            + "".join(f" -H '{name}: {value}'" for name, value in traffic.Robot.headers.items()),
        ]
        return "\n".join(lines)

    def _curl(self, client: str, path: str, body: str) -> str:
        return (
            f"  curl -i {self.url}/{path} -H 'Authorization: Bearer {self.keys[client, 'live']}' "
            f"-H 'Content-Type: application/json' -d '{body}'"
        )


def _mail_folder() -> Path | None:
    """None where mail really leaves the machine, which the demo's must not."""
    url = urlsplit(os.environ.get("EMAIL_URL", ""))
    return Path(unquote(url.path)).resolve() if url.scheme == "filemail" else None


def _add_mail_channels() -> None:
    for client in seed.clients():
        for environment in Environment:
            address = f"alerts@{client.code.lower()}.example"
            client.channels.create(environment=environment, kind=Channel.Kind.EMAIL, target=address)


@transaction.atomic
def _make_logins() -> dict[str, str]:
    passwords = {}
    for name, is_ops in ((OPS_LOGIN, True), (PARTNER_LOGIN, False)):
        user, _ = get_user_model().objects.update_or_create(
            username=name, defaults={"is_staff": is_ops, "is_superuser": is_ops}
        )
        passwords[name] = secrets.token_urlsafe(12)
        user.set_password(passwords[name])
        user.save()
    for client in seed.clients():
        apps.get_model("l2b_portal", "Membership").objects.create(user=user, client=client, role="owner")
    return passwords
