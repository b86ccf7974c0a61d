"""What an account searched and booked in a UTC month, and what it owes for the excess."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal

from django.db.models import Count, F, Q, Sum
from django.http import FileResponse
from django.utils import timezone

from l2b.models import Booking
from l2b.models.totals import MonthTerms
from l2b.transfer.sheets.writing import download
from ratelimits.models import Account, DailySearches

# Besides the current one.
MONTHS_KEPT = 13
HUNDREDTH = Decimal("0.01")
COLUMNS = (
    "month",
    "client",
    "environment",
    "days",
    "searches",
    "bookings",
    "ratio",
    "allowance",
    "excess_searches",
    "price_per_excess_search",
    "fee",
    "currency",
    "complete",
)


@dataclass(frozen=True)
class Statement:
    account: Account
    month: date  # its first day
    days: int  # so far, in the current month
    complete: bool
    searches: int
    bookings: int
    terms: MonthTerms

    @property
    def ratio(self) -> Decimal | None:
        """Searches per booking."""
        return _rounded(Decimal(self.searches) / self.bookings) if self.bookings else None

    @property
    def allowance(self) -> int | None:
        if self.terms.searches_per_booking is None:
            return None
        free = (self.terms.free_searches_per_day or 0) * self.days
        return free + self.terms.searches_per_booking * self.bookings

    @property
    def excess_searches(self) -> int:
        return 0 if self.allowance is None else max(0, self.searches - self.allowance)

    @property
    def price_per_excess_search(self) -> Decimal | None:
        price = self.terms.price_per_excess_search
        return None if price is None else Decimal(f"{price.normalize():f}")

    @property
    def fee(self) -> Decimal | None:
        price = self.price_per_excess_search
        return None if price is None else _rounded(price * self.excess_searches)

    @property
    def currency(self) -> str:
        return "" if self.fee is None else self.terms.currency


def for_account(account: Account, month: date) -> Statement:
    """The statement of the month that holds this day."""
    return for_accounts([account], month)[0]


def for_accounts(accounts: Sequence[Account], month: date) -> list[Statement]:
    """In three queries, given accounts with their plans."""
    month, today = month.replace(day=1), _today()
    end = _month_after(month)
    days = max(0, (min(end, today + timedelta(days=1)) - month).days)
    complete = end <= today

    stored = MonthTerms.objects.filter(account__in=accounts, month=month) if complete else []
    past_terms = {terms.account_id: terms for terms in stored}
    daily = DailySearches.objects.filter(account__in=accounts, day__gte=month, day__lt=end)
    searches = dict(daily.values_list("account").annotate(used=Sum(F("charged") - F("given_back"))))
    booked, cancelled = _bookings(accounts, _midnight(month), _midnight(end))

    statements = []
    for account in accounts:
        terms = past_terms.get(account.pk) or _present_terms(account, month)
        bookings = booked[account.pk] - (cancelled[account.pk] if terms.net_cancellations else 0)
        used = max(0, int(searches.get(account.pk, 0)))
        statements.append(Statement(account, month, days, complete, used, bookings, terms))
    return statements


def months() -> list[date]:
    """The months that have statements, latest first."""
    found = [_today().replace(day=1)]
    for _ in range(MONTHS_KEPT):
        found.append((found[-1] - timedelta(days=1)).replace(day=1))
    return found


def as_csv(name: str, statements: Iterable[Statement]) -> FileResponse:
    """A response that saves the statements as `name`.csv."""
    return download(f"{name}.csv", COLUMNS, map(_row, statements))


def note_terms() -> None:
    """Store every account's present terms as this month's."""
    month = _today().replace(day=1)
    MonthTerms.objects.bulk_create(
        [_present_terms(account, month) for account in Account.objects.select_related("plan")],
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["account", "month"],
        update_fields=[
            field.name for field in MonthTerms._meta.fields if field.name not in ("id", "account", "month")
        ],
    )


def _row(statement: Statement) -> list[object]:
    named = f"{statement.month:%Y-%m}", statement.account.client.code, statement.account.environment
    return [*named, *(getattr(statement, column) for column in COLUMNS[len(named) :])]


def _present_terms(account: Account, month: date) -> MonthTerms:
    limits = account.limits
    return MonthTerms(
        account_id=account.pk,
        month=month,
        free_searches_per_day=limits.free_searches_per_day,
        searches_per_booking=limits.searches_per_booking,
        net_cancellations=limits.net_cancellations,
        price_per_excess_search=account.plan.price_per_excess_search,
        currency=account.plan.currency,
    )


def _bookings(
    accounts: Sequence[Account], start: datetime, end: datetime
) -> tuple[Counter[int], Counter[int]]:
    """By account, the bookings made in the period, and those of them that were cancelled before its end."""
    made = Booking.objects.filter(
        account__in=accounts, booked_at__gte=start, booked_at__lt=end, voided_at=None
    )
    booked, cancelled = Counter[int](), Counter[int]()
    for pk, all_, withdrawn in made.values_list("account").annotate(
        booked=Count("pk"), cancelled=Count("pk", filter=Q(cancelled_at__lt=end))
    ):
        booked[pk], cancelled[pk] = all_, withdrawn
    return booked, cancelled


def _today() -> date:
    return timezone.now().astimezone(UTC).date()


def _month_after(month: date) -> date:
    return (month + timedelta(days=31)).replace(day=1)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _rounded(amount: Decimal) -> Decimal:
    return amount.quantize(HUNDREDTH, ROUND_HALF_UP)
