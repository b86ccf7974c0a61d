import sys

import django
from django.core.management import load_command_class


def main() -> None:
    django.setup()
    load_command_class("l2b", "l2b").run_from_argv(["", "l2b", *sys.argv[1:]])
