"""Print the configuration as a file for `l2b apply`, without secrets."""

from typing import Any

from django.core.management.base import OutputWrapper

from l2b.transfer.config.exporting import export


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    out.write(export())
