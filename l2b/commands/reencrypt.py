"""Encrypt every stored secret under the first encryption key, so that older keys can go."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from ratelimits.auth.reencryption import Found, reencrypt
from ratelimits.encryption import WrongEncryptionKey, encrypted_fields


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--discard-unreadable",
        action="store_true",
        help="Empty the values that no key decrypts. Only for a key that is lost for good.",
    )


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    discard, unreadable = options["discard_unreadable"], 0
    for field in encrypted_fields():
        if counts := +reencrypt(field, discard_unreadable=discard):
            out.write(f"{field}: {', '.join(f'{count} {found}' for found, count in counts.items())}")
        unreadable += counts[Found.UNREADABLE]
    if unreadable and not discard:
        raise CommandError(f"{unreadable} value(s) were left as they are. {WrongEncryptionKey('Each')}")
    if unreadable:
        out.write(f"Emptied {unreadable} unreadable value(s). Enter those again, and rotate signing keys.")
    out.write("Everything is under the first key. Older keys can be removed.")
