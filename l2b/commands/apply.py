"""Create or update everything in a TOML file, all or nothing."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from l2b import config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path)
    parser.add_argument("--dry-run", action="store_true", help="Show the differences and change nothing.")
    parser.add_argument("--prune", action="store_true", help="Remove what the file lacks, except clients.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    try:
        changes = config.apply(
            config.read(options["file"]), dry_run=options["dry_run"], prune=options["prune"]
        )
    except config.InvalidConfiguration as error:
        raise CommandError("\n  ".join(["Nothing was changed.", *error.problems])) from None
    differences = list(changes.differences())
    for line in (
        *differences,
        *(f"? {entry} is stored but not in the file" for entry in changes.left_alone()),
    ):
        out.write(line)
    for effect in changes.effects:
        out.write(effect)
    if options["dry_run"]:
        out.write(f"Dry run: {len(differences)} change(s) would be made.")
    else:
        out.write(f"Made {len(differences)} change(s)." if differences else "No changes.")
