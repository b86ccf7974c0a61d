"""Look-to-book: measuring it, warning about it, and controlling sustained excess."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from l2b.gate.marks import protect as protect

# Loaded on first use, because Django imports this package before any model may be.
_HOMES = {"protect": "l2b.gate.marks"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'l2b' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
