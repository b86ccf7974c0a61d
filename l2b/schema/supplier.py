"""The test supplier's endpoints, as they are where no route leads to them."""

from functools import cache

from l2b.sandbox import routing
from l2b.sandbox.failures import Failure
from l2b.schema.bodies import Bodies
from l2b.schema.operations import Keys, Operation


@cache
def operations() -> tuple[Operation, ...]:
    return tuple(map(_described, routing.OPERATIONS))


def _described(source: routing.Operation) -> Operation:
    view = source.view_type
    failures = {
        failure: 200 if view.fails_under_200 else failure.http_status
        for failure in (Failure.INVALID_REQUEST, *view.fails_with)
    }
    return Operation(
        source.method,
        source.path,
        source.endpoint,
        Keys.SANDBOX,
        summary=str(view.__doc__),
        group=view.group,
        name=view.__name__[0].lower() + view.__name__[1:],
        bodies=Bodies.of(view, source.method, failures),
    )
