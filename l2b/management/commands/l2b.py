import pkgutil
from importlib import import_module
from typing import Any

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from l2b import commands
from ratelimits.core.database_health import DATABASE_OUTAGE
from ratelimits.core.redis import RedisUnavailable


class Command(BaseCommand):
    help = "Run and configure L2B."
    requires_system_checks = []
    suppressed_base_arguments = {"--verbosity", "--pythonpath", "--no-color", "--force-color", "--version"}

    def add_arguments(self, parser: CommandParser) -> None:
        subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
        for found in pkgutil.iter_modules(commands.__path__):
            module = import_module(f"{commands.__name__}.{found.name}")
            # A module whose command is a Python keyword ends in an underscore.
            subparser = subparsers.add_parser(
                found.name.rstrip("_"), help=module.__doc__, description=module.__doc__
            )
            subparser.set_defaults(subcommand=module.run)
            if hasattr(module, "add_arguments"):
                module.add_arguments(subparser)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            options["subcommand"](options, self.stdout)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        except ImproperlyConfigured as error:
            raise CommandError(error) from error
        except DATABASE_OUTAGE as error:
            raise CommandError(
                f"PostgreSQL failed ({error}). Is `l2b up` running, or DATABASE_URL right?"
            ) from error
        except RedisUnavailable as error:
            raise CommandError(f"Redis failed ({error}). Is `l2b up` running, or REDIS_URL right?") from error
