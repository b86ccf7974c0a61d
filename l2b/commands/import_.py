"""Load a CSV or xlsx file, all or nothing."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError, OutputWrapper

from l2b.transfer.catalogue import KINDS
from l2b.transfer.sheets.date_order import DATE_ORDERS
from l2b.transfer.sheets.reading import Source

BAR_WIDTH = 40


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("file", type=Path)
    parser.add_argument("--dry-run", action="store_true", help="Show what would change, and change nothing.")
    parser.add_argument("--dates", choices=DATE_ORDERS, default="", help="How to read 03/04/27.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    path = options["file"]
    try:
        with path.open("rb") as file, _progress_bar() as draw:
            source = Source(file, path.name, options["dates"], draw)
            report = KINDS[options["kind"]].load(source, dry_run=options["dry_run"])
    except OSError as error:
        raise CommandError(f"{path} cannot be read: {error.strerror or error}.") from None
    except ValidationError as error:
        raise CommandError("\n  ".join(["Nothing was imported.", *error.messages])) from None
    for line in (*report.details, *report.effects, *source.warnings):
        out.write(line)
    out.write(f"{'Dry run' if options['dry_run'] else 'Imported'}: {report.summary}")


@contextmanager
def _progress_bar() -> Iterator[Callable[[float], None]]:
    """Only on a terminal, so that logs stay clean."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)

    def draw(share: float) -> None:
        show(f"[{'#' * int(share * BAR_WIDTH):{BAR_WIDTH}}] {share:.0%} read{', saving' * (share == 1)}")

    try:
        yield draw
    finally:
        show("")
