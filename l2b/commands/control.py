"""Switch all control off, or back on."""

from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.management.base import CommandError, OutputWrapper
from django.utils import timezone

from l2b import overrides, usage

MOST_HOURS = 366 * 24


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("position", choices=["off", "on"])
    parser.add_argument("--reason", default="Switched off with `l2b control off`.", help="Shown to ops.")
    parser.add_argument("--hours", type=float, default=24, help="How long it stays off. The default is 24.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    if options["position"] == "on":
        was_off = overrides.switch_on()
        out.write(f"Control is on. {overrides.NOTICE_FIRST}" if was_off else "Control was on already.")
        return
    if not 0 < options["hours"] <= MOST_HOURS:
        raise CommandError(f"--hours must be above 0 and at most {MOST_HOURS}.")
    switch = overrides.switch_off(timezone.now() + timedelta(hours=options["hours"]), options["reason"])
    out.write(f"All control is off until {usage.timestamp(switch.expires_at)}, or until `l2b control on`.")
    for warning in overrides.warnings_about(switch):
        out.write(warning)
