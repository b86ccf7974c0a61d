"""Run one part of a production deployment: web, worker, beat, migrate or check."""

from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError, OutputWrapper

from l2b.commands.up import add_web_arguments


def add_arguments(parser: ArgumentParser) -> None:
    parts = parser.add_subparsers(dest="part", required=True, metavar="PART")
    add_web_arguments(parts.add_parser("web", help="Serve the API, the admin and the portal."))
    parts.add_parser("worker", help="Evaluate and send notices.")
    parts.add_parser("beat", help="Tell the workers when.")
    parts.add_parser("migrate", help="Bring the database up to this version, and exit.")
    parts.add_parser("check", help="Fail if the configuration is unfit for production.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    if not hasattr(settings, "L2B_DATA"):
        raise CommandError("`run` is for the standalone site. Run your own project as you always do.")
    # Imported late: a host project must never load the standalone site's Celery app.
    from l2b.site import environment, launch

    environment.require("SECRET_KEY", "DATABASE_URL", "REDIS_URL", "L2B_PUBLIC_URL")
    match options["part"]:
        case "web":
            # A wrong setting should stop the start, not fail each request.
            call_command("check", stdout=out)
            launch.check_port(options["host"], options["port"])
            launch.web_server(options["host"], options["port"], options["workers"]).replace_this_one()
        case "worker":
            launch.worker().replace_this_one()
        case "beat":
            launch.beat().replace_this_one()
        case "migrate":
            call_command("migrate", interactive=False, stdout=out)
        case "check":
            call_command("check", deploy=True, fail_level="WARNING", stdout=out)
