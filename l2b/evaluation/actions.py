"""The actions that this site has: the usual ones, and whatever its routes and marked views name."""

from django.apps import apps
from django.urls import get_resolver

from l2b.policy import Action

USUAL = [action.value for action in Action]

# Each marked view's action, and whether it orders, pays or cancels.
of_views: set[tuple[str, bool]] = set()


def names() -> list[str]:
    return [*USUAL, *sorted({action for action, _ in _declared()} - {"", *USUAL})]


def choices() -> list[tuple[str, str]]:
    return [(name, name) for name in names()]


def never_controlled() -> set[str]:
    """Those whose every endpoint orders, pays or cancels."""
    declared = _declared()
    return {Action.ORDER.value} | {action for action, _ in declared if (action, False) not in declared}


def is_never_controlled(action: str) -> bool:
    return action == Action.ORDER if action in USUAL else action in never_controlled()


def _declared() -> set[tuple[str, bool]]:
    _ = get_resolver().url_patterns  # so that the views have been imported
    if not apps.is_installed("l2b.gateway"):
        return of_views
    routes = apps.get_model("l2b_gateway", "Route").objects.exclude(action="")
    settings = routes.values_list("action", "order", "booking", "cancellation")
    return of_views | {(action, any(commitments)) for action, *commitments in settings}
