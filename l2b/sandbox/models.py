"""The test supplier's own records. They hold no passenger, contact or card."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.utils.crypto import get_random_string

from l2b.sandbox import inventory
from l2b.sandbox.conf import conf
from ratelimits.models import Account

REFERENCE_CHARACTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"

R = TypeVar("R", bound="Record")


def new_reference() -> str:
    return "SBX" + get_random_string(12, REFERENCE_CHARACTERS)


class Records(models.Manager[R]):
    def add(self, **fields: Any) -> R:
        """Each new record clears away old ones, so the table is bounded with no task to run."""
        record = self.create(**fields)
        self.filter(created_at__lte=record.created_at - self.model.kept_for).delete()
        surplus = self.filter(account=record.account_id).order_by("-pk")[conf.sandbox_max_records :]
        self.filter(pk__in=surplus.values("pk")).delete()
        return record

    def find(self, account_id: int, reference: str, now: datetime, *, lock: bool = False) -> R | None:
        if not reference.isalnum():  # PostgreSQL cannot even be asked about a NUL
            return None
        kept = self.filter(account=account_id, reference=reference, created_at__gt=now - self.model.kept_for)
        return (kept.select_for_update() if lock else kept).first()


class Record(models.Model):
    kept_for: ClassVar[timedelta]

    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    reference = models.CharField(max_length=16, unique=True, default=new_reference)
    created_at = models.DateTimeField(db_index=True)

    objects: ClassVar[Records[Self]] = Records()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.reference


class Search(Record):
    kept_for = timedelta(hours=1)

    form = models.CharField(max_length=16)
    query = models.JSONField()
    offer_ids = models.JSONField(null=True)  # None until a worker has run it

    class Meta:
        default_permissions = ()


class Order(Record):
    """A flight order or a hotel booking."""

    kept_for = timedelta(days=30)

    packed_product = models.JSONField()
    extras = models.JSONField(default=list)
    total = models.DecimalField(max_digits=12, decimal_places=2)
    paid_at = models.DateTimeField(null=True)
    ticketed_at = models.DateTimeField(null=True)  # may be ahead, where tickets follow payment by themselves
    cancelled_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    @cached_property
    def product(self) -> inventory.Product:
        return inventory.unpack(self.packed_product)
