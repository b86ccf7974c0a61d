"""Look-to-book: measuring it, warning about it, and controlling sustained excess."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from l2b.package_clash import hiding

if TYPE_CHECKING:
    from l2b.embedding.authentication import CallerAuthentication
    from l2b.embedding.decorators import protect
    from l2b.embedding.recording import cancel_booking, record_booking
    from l2b.schedule import BEAT_SCHEDULE
    from ratelimits.errors import Error, NotSent, Refusal

__all__ = [
    "BEAT_SCHEDULE",
    "CallerAuthentication",
    "Error",
    "NotSent",
    "Refusal",
    "cancel_booking",
    "protect",
    "record_booking",
]

# Loaded on first use, because Django imports this package before any model may be.
_HOMES = {
    "BEAT_SCHEDULE": "l2b.schedule",
    "CallerAuthentication": "l2b.embedding.authentication",
    "Error": "ratelimits.errors",
    "NotSent": "ratelimits.errors",
    "Refusal": "ratelimits.errors",
    "cancel_booking": "l2b.embedding.recording",
    "protect": "l2b.embedding.decorators",
    "record_booking": "l2b.embedding.recording",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'l2b' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


# This cannot wait for the system checks: loading the apps would fail first, and obscurely.
if _problem := hiding("ratelimits") or hiding("webhooks"):
    raise ImportError(f"(l2b.E001) {_problem} Rename it, or move it inside your project's package.")
