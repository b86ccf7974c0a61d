"""Configuration as a TOML document, applied all or nothing."""

import tomllib
from pathlib import Path
from typing import Any

from django.db import transaction

from l2b.evaluation.apply_changes import adopt_rules
from l2b.transfer.config import values
from l2b.transfer.config.changes import ChangeSet, Entries, InvalidConfiguration
from l2b.transfer.config.sections import Accounts, installed_sections

__all__ = ["InvalidConfiguration", "apply", "apply_entries", "read"]

# Ten thousand rules take about two megabytes.
MAX_FILE_BYTES = 64 * 1024 * 1024


def read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidConfiguration([f"{path} is over the limit of {MAX_FILE_BYTES} bytes."])
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidConfiguration([f"{path} cannot be read: {error.strerror}."]) from None
    except UnicodeDecodeError:
        raise InvalidConfiguration([f"{path} is not UTF-8 text. Save it as UTF-8."]) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidConfiguration([f"{path} is not valid TOML: {error}."]) from None


def apply(document: dict[str, Any], *, dry_run: bool = False, prune: bool = False) -> ChangeSet:
    _check_shape(document)
    if prune and not document:
        # A failed `l2b export > file` leaves just this.
        raise InvalidConfiguration(["The file is empty, so --prune would remove everything."])
    entries = {section: section.entries(document) for section in installed_sections()}
    return apply_entries(entries, dry_run=dry_run, prune=prune)


@transaction.atomic
def apply_entries(entries: Entries, *, dry_run: bool = False, prune: bool = False) -> ChangeSet:
    changes = ChangeSet(entries, prune=prune)
    changes.write()
    changes.effects += adopt_rules()
    # A dry run does everything, so that it finds every fault that the real one would.
    transaction.set_rollback(dry_run)
    return changes


def _check_shape(document: dict[str, Any]) -> None:
    names = [section.name for section in installed_sections() if not isinstance(section, Accounts)]
    problems = []
    for name, tables in document.items():
        if name not in names:
            problems.append(f"There is no section “{name}”.{values.suggestion(name, names)}")
        elif not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            problems.append(f"Start each {name} with [[{name}]], in double brackets.")
    if problems:
        raise InvalidConfiguration(problems)
