"""Configuration as a TOML document, applied all or nothing."""

import tomllib
from pathlib import Path
from typing import Any

from django.db import transaction

from l2b.config.changes import ChangeSet, InvalidConfiguration
from l2b.evaluation import adopt_rules

__all__ = ["InvalidConfiguration", "apply", "read"]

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


@transaction.atomic
def apply(document: dict[str, Any], *, dry_run: bool = False, prune: bool = False) -> ChangeSet:
    changes = ChangeSet(document, prune=prune)
    changes.write()
    changes.effects = adopt_rules()
    # A dry run does everything, so that it finds every fault that the real one would.
    transaction.set_rollback(dry_run)
    return changes
