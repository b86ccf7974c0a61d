"""Ready routes for two families of endpoints. The test supplier's gate settings are these too."""

import tomllib
from importlib.resources import files
from typing import Any

NAMES = ("atlas", "rest")


def routes(name: str) -> list[dict[str, Any]]:
    """The preset's routes as a configuration file has them, but for their upstream."""
    found: list[dict[str, Any]] = tomllib.loads((files(__name__) / f"{name}.toml").read_text("utf-8"))[
        "route"
    ]
    return found


def document(name: str, live_url: str, identity: str) -> dict[str, Any]:
    """The configuration that puts the preset's routes in front of an API, as an upstream of that name."""
    return {
        "upstream": [{"name": name, "live_url": live_url, "identity": identity}],
        "route": [route | {"upstream": name} for route in routes(name)],
    }
