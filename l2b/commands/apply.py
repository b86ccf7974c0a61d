"""Create or update everything in a TOML file or a preset, all or nothing."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management.base import CommandError, OutputWrapper

from l2b import presets
from l2b.transfer import config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--dry-run", action="store_true", help="Show the differences and change nothing.")
    parser.add_argument("--prune", action="store_true", help="Remove what the file lacks, except clients.")
    preset = parser.add_argument_group("in place of a file")
    preset.add_argument("--preset", choices=presets.NAMES, help="Ready routes for a family of endpoints.")
    preset.add_argument("--upstream", metavar="URL", help="The live API that they lead to.")
    preset.add_argument(
        "--identity", metavar="MODE", help="How it knows who is calling: header, forward or per_client."
    )
    preset.add_argument("--prefix", metavar="/PATH", help="Mount them under this, which is not forwarded.")
    preset.add_argument("--search-upstream", metavar="URL", help="Where searches go, if they have their own.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    try:
        document = _preset(options) if options["preset"] else _file(options)
        changes = config.apply(document, dry_run=options["dry_run"], prune=options["prune"])
    except config.InvalidConfiguration as error:
        raise CommandError("\n  ".join(["Nothing was changed.", *error.problems])) from None
    differences = list(changes.differences())
    for line in differences:
        out.write(line)
    if options["file"]:
        for entry in changes.left_alone():
            out.write(f"? {entry} is stored but not in the file")
    for effect in changes.effects:
        out.write(effect)
    if options["dry_run"]:
        out.write(f"Dry run: {len(differences)} change(s) would be made.")
    else:
        out.write(f"Made {len(differences)} change(s)." if differences else "No changes.")


def _file(options: dict[str, Any]) -> dict[str, Any]:
    if any(options[name] for name in ("upstream", "identity", "prefix", "search_upstream")):
        raise CommandError("--upstream, --identity, --prefix and --search-upstream go with --preset.")
    if not options["file"]:
        raise CommandError("Name a TOML file, or choose a --preset.")
    return config.read(options["file"])


def _preset(options: dict[str, Any]) -> dict[str, Any]:
    if options["file"]:
        raise CommandError("Name a file or a --preset, not both.")
    if options["prune"]:
        raise CommandError("--prune needs a file: with a preset it would remove every rule and carrier.")
    if not (options["upstream"] and options["identity"]):
        raise CommandError("A preset needs --upstream URL and --identity header|forward|per_client.")
    if not apps.is_installed("l2b.gateway"):
        raise CommandError("A preset is a set of gateway routes, and l2b.gateway is not in INSTALLED_APPS.")
    from l2b.gateway.mounting import document_for

    prefix = f"/{options['prefix'].strip('/')}".rstrip("/") if options["prefix"] else ""
    return document_for(
        options["preset"], options["upstream"], options["identity"], prefix, options["search_upstream"]
    )
