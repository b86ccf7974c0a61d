"""Ready routes for some families of APIs. Each is only data, in a TOML file beside this one.

`[upstream]` has the upstream's settings, `[every_route]` those that all routes share, and `[under_forward]`
those that they get too where the partner's credentials pass through.
"""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

NAMES = sorted(
    each.name.removesuffix(".toml") for each in files(__name__).iterdir() if each.name.endswith(".toml")
)


def routes(name: str) -> list[dict[str, Any]]:
    """The preset's routes as a configuration file has them, but for their upstream."""
    preset = _read(name)
    return [preset.get("every_route", {}) | route for route in preset["route"]]


def upstream_name(name: str, prefix: str) -> str:
    return name + prefix.replace("/", "-")


def document(
    name: str, live_url: str, identity: str, prefix: str = "", search_url: str = ""
) -> dict[str, Any]:
    """The configuration that puts the preset's routes in front of an API."""
    preset, main = _read(name), upstream_name(name, prefix)
    shared = preset.get("upstream", {}) | {"identity": identity, "strip_prefix": prefix}
    upstreams = [shared | {"name": main, "live_url": live_url}]
    if search_url:
        upstreams.append(shared | {"name": f"{main}-search", "live_url": search_url})
    extra = preset.get("under_forward", {}) if identity.strip().lower() == "forward" else {}
    return {
        "upstream": upstreams,
        "route": [
            route
            | extra
            | {
                "path": prefix + route["path"],
                "upstream": upstreams[-1 if route.get("search") else 0]["name"],
            }
            for route in routes(name)
        ],
    }


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / f"{name}.toml").read_text("utf-8"))
