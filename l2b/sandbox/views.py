"""What every endpoint of the test supplier does with a request and its answer."""

from itertools import islice
from typing import Any, ClassVar

import orjson
from django.http import HttpResponse
from django.utils import timezone
from rest_framework.request import Request

from l2b.embedding.drf import PartnerView, caller_of, problems_in
from l2b.formats.requests import RequestBody
from l2b.sandbox.failures import Declined, Failure
from l2b.sandbox.fields import Body
from l2b.sandbox.shop import Shop
from ratelimits.core import compat
from ratelimits.core.database_health import DATABASE_OUTAGE, database_unavailable
from ratelimits.errors import NotSent, Refusal

MOST_PROBLEMS, LONGEST_PROBLEM = 5, 200


class Documented:
    """A subclass's docstring and attributes are its entry in the OpenAPI document."""

    group: ClassVar[str]
    takes: ClassVar[type[Body] | None] = None
    takes_query: ClassVar[type[Body] | None] = None
    gives: ClassVar[type[Body]]
    succeeds_with: ClassVar[tuple[int, ...]] = (200,)
    fails_with: ClassVar[tuple[Failure, ...]] = ()
    fails_under_200: ClassVar[bool] = False


class SupplierView(Documented, PartnerView):
    route: ClassVar[str]  # the method and path, as its preset has them
    shop: Shop
    http_status: int

    def answer(self, body: Any) -> Any:
        """From the validated body to the object that `gives` renders."""
        raise NotImplementedError

    def post(self, request: Request, **path: str) -> HttpResponse:
        caller = caller_of(request)
        if not caller.is_sandbox:
            self.permission_denied(request)
        self.shop = Shop(caller.account_id, timezone.now())
        self.http_status = self.succeeds_with[0]
        data: Any
        try:
            body = self.takes and self.validated(self.takes, RequestBody(request.body, request.META).json())
            data = self.gives(self.answer(body)).data
        except Declined as declined:
            failure = declined.failure
            data = {"code": failure.code, "status": failure.status, "msg": declined.message}
            self.http_status = 200 if self.fails_under_200 else failure.http_status
        response = HttpResponse(orjson.dumps(data), "application/json", self.http_status)
        compat.set_logged(response)  # a partner's mistake is no warning
        return response

    get = post

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, DATABASE_OUTAGE):
            exc = database_unavailable()
        if isinstance(exc, Refusal) and self.request.method in self.allowed_methods:
            # Nothing was done, and the gate must know that, to leave an idempotency key free.
            raise NotSent(exc.error, exc.message, retry_after=exc.retry_after) from exc
        return super().handle_exception(exc)

    def validated(self, shape: type[Body], document: Any) -> Any:
        body = shape(data={} if document is None else document)
        if not body.is_valid():
            problems = islice(problems_in(body.errors), MOST_PROBLEMS)
            raise Declined(Failure.INVALID_REQUEST, " ".join(line[:LONGEST_PROBLEM] for line in problems))
        return body.validated_data
