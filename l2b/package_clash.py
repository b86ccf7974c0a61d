"""L2B installs top-level packages with ordinary names, which a project's own may hide."""

from importlib.util import find_spec
from pathlib import Path


def hiding(package: str) -> str:
    """A message if the name leads to something other than L2B's package, or else ""."""
    spec = find_spec(package)
    found = spec and spec.origin and Path(spec.origin).resolve()
    if not found or found.parents[1] == Path(__file__).resolve().parents[1]:
        return ""
    return f"The name '{package}' leads to {found}, which hides L2B's package of that name."
