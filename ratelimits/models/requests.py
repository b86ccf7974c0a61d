"""Partners' requests to ops. What may not be done raises a ValidationError that says why."""

from typing import Self

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ratelimits.models.clients import Account, Environment
from ratelimits.models.plans import Plan
from ratelimits.models.revisions import Revision

TEXT_LENGTH = 2000


class PartnerRequestQuerySet(models.QuerySet["PartnerRequest"]):
    def open(self) -> Self:
        return self.filter(status=PartnerRequest.Status.OPEN)

    @transaction.atomic
    def submit(
        self, account: Account, kind: str, *, cap: int | None = None, message: str = "", by: str = ""
    ) -> "PartnerRequest":
        """Open a request. To go live, `account` is the client's sandbox account."""
        Revision.objects.wait_for_other_writers()
        request = PartnerRequest(account=account, kind=kind, cap=cap, message=message, requested_by=by)
        request.full_clean(validate_constraints=False)
        request.save()
        return request


class PartnerRequest(models.Model):
    class Kind(models.TextChoices):
        GO_LIVE = "go_live", _("Go live")
        RAISE_CAP = "raise_cap", _("Raise the cap")

    class Status(models.TextChoices):
        OPEN = "open", _("Open")
        APPROVED = "approved", _("Approved")
        DECLINED = "declined", _("Declined")

    account = models.ForeignKey(Account, models.CASCADE, related_name="requests")
    kind = models.CharField(max_length=16, choices=Kind)
    cap = models.PositiveIntegerField(
        "cap asked for", null=True, blank=True, help_text=_("Searches per booking.")
    )
    message = models.TextField(max_length=TEXT_LENGTH, blank=True)
    requested_by = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    status = models.CharField(max_length=8, choices=Status, default=Status.OPEN, editable=False)
    granted_cap = models.PositiveIntegerField(null=True, editable=False)
    answer = models.TextField(max_length=TEXT_LENGTH, blank=True, help_text="The partner sees this.")
    decided_by = models.CharField(max_length=254, blank=True, editable=False)
    decided_at = models.DateTimeField(null=True, editable=False)

    objects = PartnerRequestQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at", "-pk"]
        constraints = [
            models.UniqueConstraint(
                "account", "kind", condition=Q(status="open"), name="l2b_one_open_request"
            )
        ]

    def __str__(self) -> str:
        return f"{self.account.client}: {self.get_kind_display().lower()}"

    def clean(self) -> None:
        if not self._state.adding or not hasattr(self, "account"):
            return
        if PartnerRequest.objects.open().filter(account=self.account, kind=self.kind).exists():
            raise ValidationError(_("This request is already open, and waiting for an answer."))
        if self.kind == self.Kind.RAISE_CAP:
            self._check_is_higher(self.cap)
        elif self.account.client.live_approved and self.live_account:
            raise ValidationError(_("Live access is already approved."))

    @property
    def live_account(self) -> Account | None:
        return Account.objects.filter(client=self.account.client_id, environment=Environment.LIVE).first()

    @transaction.atomic
    def approve(
        self, *, plan: Plan | None = None, cap: int | None = None, answer: str = "", by: str = ""
    ) -> None:
        """Grant it. Going live needs a `plan` unless the client has one. `cap` replaces the one asked for."""
        self._take_if_open()
        if self.kind == self.Kind.GO_LIVE:
            self._go_live(plan)
        else:
            self._raise_cap(self.cap if cap is None else cap)
        self._close(self.Status.APPROVED, answer, by)

    @transaction.atomic
    def decline(self, *, answer: str = "", by: str = "") -> None:
        self._take_if_open()
        self._close(self.Status.DECLINED, answer, by)

    def _take_if_open(self) -> None:
        Revision.objects.wait_for_other_writers()
        self.refresh_from_db()
        if self.status != self.Status.OPEN:
            raise ValidationError(f"This request was already {self.status}.")

    def _go_live(self, plan: Plan | None) -> None:
        client = self.account.client
        account = self.live_account or Account(client=client, environment=Environment.LIVE)
        if plan is not None:
            account.plan = plan
            account.full_clean()
            account.save()
        elif account.pk is None:
            raise ValidationError(f"Choose the plan on which {client} goes live.")
        client.live_approved = True
        client.save(update_fields=["live_approved"])

    def _raise_cap(self, cap: int | None) -> None:
        self._check_is_higher(cap)
        self.account.searches_per_booking = self.granted_cap = cap
        self.account.full_clean()
        self.account.save(update_fields=["searches_per_booking"])

    def _check_is_higher(self, cap: int | None) -> None:
        present = self.account.limits.searches_per_booking
        if present is None:
            raise ValidationError(_("Searches are not capped on this account, so there is nothing to raise."))
        if cap is None or cap <= present:
            raise ValidationError(_("Give a cap above the present one, %(cap)s.") % {"cap": present})

    def _close(self, status: str, answer: str, by: str) -> None:
        self.status, self.answer, self.decided_by, self.decided_at = status, answer, by, timezone.now()
        self.save()
