"""The routes behind the names under which reuse is counted, and switching one on."""

from django.core.exceptions import ValidationError
from django.db import transaction

from l2b.gateway.models import ANY_METHOD, Route
from l2b.reuse import results


class SearchRoutes:
    def __init__(self) -> None:
        routes = Route.objects.filter(search=True)
        self.by_name = {
            results.route_name(each.method, each.path, _operation_of(each)): each for each in routes
        }

    def named(self, name: str) -> Route | None:
        """A name has the method of its calls, even where the route takes any."""
        return self.by_name.get(name) or self.by_name.get(f"{ANY_METHOD} {name.partition(' ')[2]}")


@transaction.atomic
def switch_on(pk: int) -> tuple[Route, bool]:
    """Also returns whether that changed it. The page that asks may be out of date."""
    route = Route.objects.select_for_update().filter(pk=pk).first()
    if route is None:
        raise ValidationError("That route has been deleted.")
    if route.single_use or route.reuse == Route.Reuse.OFF:
        raise ValidationError(f"{route} is no longer observed, so it was left as it is. See its settings.")
    if is_change := route.reuse != Route.Reuse.ON:
        route.reuse = Route.Reuse.ON
        route.save(update_fields=["reuse"])
    return route, is_change


def _operation_of(route: Route) -> str:
    return route.as_endpoint().operation_id if route.when else ""
