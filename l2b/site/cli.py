import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import load_command_class

from l2b.site.environment import require_secret_key


def main() -> None:
    arguments = sys.argv[1:]
    try:
        django.setup()
        # `up` makes a key, and `run` names everything that it lacks at once.
        if arguments and arguments[0] not in ("up", "run") and {"-h", "--help"}.isdisjoint(arguments):
            require_secret_key()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    load_command_class("l2b", "l2b").run_from_argv(["", "l2b", *arguments])
