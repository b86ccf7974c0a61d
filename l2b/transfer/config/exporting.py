"""The stored configuration as a file that `apply` reads."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import tomli_w
from django.db import transaction
from django.db.models import Model

from l2b.transfer.config.sections import Accounts, Clients, installed_sections, section_of
from ratelimits.models import Account, Revision

PREFACE = """\
# Secrets are left out, and `l2b apply` keeps the stored ones.
# A target that starts with "stored:" stands for a channel's URL, which may be a secret too.
"""


@transaction.atomic
def export() -> str:
    # So that no entry can refer to one that was added after its section was read.
    Revision.objects.wait_for_other_writers()
    return "\n".join([PREFACE, *_tables()])


def written(value: Any) -> Any:
    """A field's value as a person would type it."""
    match value:
        case None:
            return ""
        case Model() | str():
            return str(value)
        case Decimal() | float() if value == int(value):
            return int(value)
        case Decimal():
            return value.normalize()
    return value


def _tables() -> Iterator[str]:
    accounts = _accounts_by_client()
    for section in installed_sections():
        if not isinstance(section, Accounts):
            for row in section.stored():
                yield _table(f"[[{section.name}]]", section.exported(row))
                if isinstance(section, Clients):
                    yield from accounts[row.pk]


def _accounts_by_client() -> dict[int, list[str]]:
    section, tables = section_of(Account), defaultdict(list)
    for account in section.stored().order_by("environment"):
        values = {
            name: value for name, value in section.exported(account).items() if name not in section.identity
        }
        tables[account.client_id].append(_table(f"[client.{account.environment}]", values))
    return tables


def _table(heading: str, values: dict[str, Any]) -> str:
    return f"{heading}\n{tomli_w.dumps({name: written(value) for name, value in values.items()})}"
