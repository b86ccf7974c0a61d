"""Make a login for the admin, and print only its new password."""

import secrets
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management.base import CommandError, OutputWrapper


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", help="The name to log in with.")
    parser.add_argument("--reset", action="store_true", help="Give an existing admin a new password.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    users = get_user_model()
    name = {users.USERNAME_FIELD: users.normalize_username(options["name"])}
    user = users._default_manager.filter(**name).first()
    if options["reset"]:
        if user is None or not user.is_staff:
            raise CommandError(f"There is no admin “{options['name']}”.")
    elif user is None:
        user = users(**name, is_staff=True, is_superuser=True)
    else:
        remedy = "To give it a new password, add --reset." if user.is_staff else "Choose another name."
        raise CommandError(f"The login “{options['name']}” exists already. {remedy}")
    password = secrets.token_urlsafe(18)
    user.set_password(password)
    user.full_clean()
    user.save()
    out.write(password)
