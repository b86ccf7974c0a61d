"""Partners' existing secrets, so that none of them has to redeploy."""

from django.core.exceptions import ValidationError
from django.db import transaction

from l2b.transfer.accounts import Accounts
from l2b.transfer.kind import Kind, Report
from l2b.transfer.sheets.damage import damage_to
from l2b.transfer.sheets.header import Layout
from l2b.transfer.sheets.reading import Problems, Source
from ratelimits.issuing import KeysNotImported, import_keys
from ratelimits.models import ApiKey

COLUMNS = ("client", "environment", "secret")


class Keys(Kind):
    model = ApiKey
    layout = Layout(COLUMNS, required=COLUMNS, most_rows=200_000, is_exported=False)

    @transaction.atomic
    def load(self, source: Source, *, dry_run: bool) -> Report:
        accounts, problems, rows, pairs = Accounts(quote_unknown=False), Problems(), [], []
        for row in source.rows(self.layout):
            try:
                if damage := damage_to(row.written["secret"], is_secret=True):
                    raise ValidationError(f"secret: {damage}")
                pairs.append(
                    (accounts.named(row.cells["client"], row.cells["environment"]), row.cells["secret"])
                )
                rows.append(row)
            except ValidationError as error:
                problems.add(row, error)
        try:
            new = import_keys(pairs)
        except KeysNotImported as error:
            for position, problem in error.problems.items():
                problems.add(rows[position], ValidationError(problem))
        problems.raise_any()
        transaction.set_rollback(dry_run)
        summary = f"{len(new):,} new, {len(pairs) - len(new):,} already stored or repeated."
        return Report(summary, [f"+ key for {key.account}" for key in new])
