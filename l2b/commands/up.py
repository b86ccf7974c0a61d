"""Run the whole site: private servers where no URL is set, web, worker and beat."""

from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, OutputWrapper


def add_arguments(parser: ArgumentParser) -> None:
    add_web_arguments(parser)
    parser.add_argument("--demo", action="store_true", help="Add sample clients, history and traffic.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    if not hasattr(settings, "L2B_DATA"):
        raise CommandError("`up` runs the standalone site. Run your own project as you always do.")
    # Imported late: a host project must never load the standalone site's Celery app.
    from l2b.site import launch

    launch.up(options["host"], options["port"], options["workers"], options["demo"], out)


def add_web_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="The address to bind (default: loopback).")
    parser.add_argument("--port", type=_from_one_to(65535), default=8000)
    parser.add_argument("--workers", type=_from_one_to(256), default=1, help="Web processes.")


def _from_one_to(highest: int) -> Any:
    def number(text: str) -> int:
        if not 1 <= int(text) <= highest:
            raise ArgumentTypeError(f"must be from 1 to {highest}")
        return int(text)

    return number
