# ruff: noqa: N815 - fields are named as they are in JSON
"""What /v1/usage answers."""

from collections.abc import Iterator
from contextlib import suppress

from django.urls import NoReverseMatch, get_script_prefix, reverse
from rest_framework.serializers import CharField, ChoiceField, FloatField, IntegerField

from l2b.policy import State
from l2b.sandbox.fields import Body, moment
from l2b.schema.bodies import Bodies
from l2b.schema.groups import ACCOUNT
from l2b.schema.operations import Keys, Operation
from l2b.usage import Shedding
from l2b.views import UsageView
from ratelimits.models import Environment

NO_CAP = "Null where searches are not capped."


class Quota(Body):
    limit = IntegerField()
    used = IntegerField()
    remaining = IntegerField()
    resetsAt = moment()


class SearchAllowance(Body):
    windowDays = IntegerField()
    freePerDay = IntegerField(allow_null=True, help_text=NO_CAP)
    cap = IntegerField(allow_null=True, help_text=f"Searches that each booking grants. {NO_CAP}")
    bookings = IntegerField()
    allowance = IntegerField(allow_null=True, help_text=NO_CAP)
    used = IntegerField()
    remaining = IntegerField(allow_null=True, help_text=NO_CAP)
    granted = IntegerField(required=False, help_text="The part of the allowance that the operator granted.")


class Dimension(Body):
    carrier = CharField()
    action = CharField(help_text="Such as `VERIFY`. Each operation names its own.")
    state = ChoiceField([state.value for state in State])
    requests = IntegerField()
    paidOrders = IntegerField()
    grantedOrders = IntegerField(required=False, help_text="Orders that the operator granted on top.")
    currentL2b = FloatField()
    limit = FloatField()
    usagePercent = FloatField()
    windowMinutes = IntegerField()
    windowEnd = moment()


class Episode(Body):
    carrier = CharField()
    state = ChoiceField(
        [state.value for state in Shedding],
        help_text="`SHED`: some searches are. `WARNED`: they may be. `PAUSED`: for now, none is.",
    )
    requests = IntegerField(help_text="Your looks on this carrier over 30 days.")
    paidOrders = IntegerField(help_text="Yours over the same days, with any that the operator granted.")
    limit = FloatField(help_text="The looks that the airline allows for each paid order.")
    ordersNeeded = IntegerField(help_text="The further paid orders that would end it.")
    startedAt = moment()


class Usage(Body):
    client = CharField()
    environment = ChoiceField(Environment.values)
    quota = Quota(help_text="Today's, for this key.")
    searches = SearchAllowance()
    dimensions = Dimension(many=True, help_text="As last evaluated, worst first.")
    shedding = Episode(
        many=True, required=False, help_text="Present only while you are warned or shed, worst first."
    )


class ReadUsage(UsageView):
    takes = takes_query = None
    gives, succeeds_with = Usage, (200,)


def operations() -> Iterator[Operation]:
    """A host project may leave it out, or mount it anywhere."""
    with suppress(NoReverseMatch):
        yield Operation(
            "GET",
            reverse("l2b:usage").replace(get_script_prefix(), "/", 1),
            UsageView.l2b_endpoint,
            Keys.BOTH,
            summary="Read your quota, search allowance and ratios.",
            group=ACCOUNT,
            name="readUsage",
            bodies=Bodies.of(ReadUsage, "GET", failures={}),
        )
