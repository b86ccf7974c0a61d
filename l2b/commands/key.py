"""Issue a key, and print only it."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from ratelimits.issuing import issue_key
from ratelimits.models import Client, Environment


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("client", help="The client's code.")
    parser.add_argument("--env", required=True, choices=Environment.values)
    parser.add_argument("--signing", action="store_true", help="It signs requests, and is never sent itself.")
    parser.add_argument("--name", default="", help="A label, to tell it from the client's other keys.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    client = Client.objects.filter(code__iexact=options["client"]).first()
    if client is None:
        raise CommandError(
            f"There is no client “{options['client']}”. Add it with `l2b apply` or in the admin."
        )
    account = client.accounts.filter(environment=options["env"]).first()
    if account is None:
        raise CommandError(f'{client} has no live plan. Give it one: live = {{ plan = "..." }}')
    out.write(issue_key(account, name=options["name"], signing=options["signing"]).secret)
