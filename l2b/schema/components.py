"""What every operation shares: credentials, headers and the error body."""

from typing import Any

from ratelimits.conf import conf

Json = dict[str, Any]

JSON = "application/json"
MEDIA_TYPES: dict[str, tuple[str, ...]] = {
    "json": (JSON,),
    "xml": ("application/xml", "text/xml", "application/soap+xml"),
}

SIGNATURE = {
    "X-Key-Id": "The `<id>` in a signing key, which reads `{prefix}_sbx_<id>_<secret>`.",
    "X-Timestamp": "Unix seconds, within 300 of the server's clock.",
    "X-Nonce": "Text that this key has not used before.",
    "X-Signature": (
        "The hex HMAC-SHA256, keyed with the whole key, of five lines joined by a line feed: the method, "
        "the path with its query as sent, the timestamp, the nonce, and the hex SHA-256 of the body."
    ),
}

TEXT = {"type": "string"}
FIGURE = {"type": "string", "pattern": r"^(unknown|[0-9]+(\.[0-9]{1,2})?)$"}
UNKNOWN = "It is `unknown` when there is no valid decision, which does not mean healthy."
HEADERS: dict[str, tuple[Json, str]] = {
    "RateLimit": (TEXT, 'What is left of each limit, as in draft 10 of the field: `"burst";r=3;t=1`.'),
    "RateLimit-Policy": (TEXT, 'The key\'s limits: `"burst";q=5;w=3, "daily";q=2000;w=86400`.'),
    "Retry-After": ({"type": "integer", "minimum": 1}, "Whole seconds to wait before trying again."),
    "WWW-Authenticate": (TEXT, "`Bearer`, and for an XML API `Basic` too."),
    "Allow": (TEXT, "The methods that this path takes."),
    "X-Request-Id": (TEXT, "On a call that was forwarded to a supplier. Quote it when you ask for help."),
    "Idempotent-Replayed": (TEXT | {"enum": ["true"]}, "This is the stored answer to an earlier call."),
    "Age": ({"type": "integer", "minimum": 0}, "How many seconds old a degraded or reused result is."),
    "Cache-Status": (
        TEXT,
        "It ends in `l2b; hit` on a reused answer, and in `l2b; fwd=miss; collapsed` on one that shared a "
        "search in flight.",
    ),
    "x-l2b-state": (
        TEXT | {"enum": ["NORMAL", "WARNING", "DEGRADED", "REJECTED"]},
        "What happened to this call. `DEGRADED` is an earlier answer, which may be stale; `REJECTED` is "
        "status 907. The `x-l2b-*` headers are absent when the carrier was not identified. A search's "
        "describe the worst of the carriers that it reached.",
    ),
    "x-l2b-current": (FIGURE, f"Your look-to-book ratio on this carrier and action. {UNKNOWN}"),
    "x-l2b-limit": (FIGURE, f"The limit on that ratio. {UNKNOWN}"),
    "x-l2b-window-minutes": (FIGURE, f"The window that the ratio covers. {UNKNOWN}"),
    "x-l2b-carrier": (TEXT, "On a search that was degraded or rejected: the carrier that blocked it."),
    "x-l2b-reason": (
        TEXT | {"enum": ["contract"]},
        "The search was shed for that airline's contract. Without this header, your own ratio blocked it.",
    ),
}

ERROR = {
    "type": "object",
    "required": ["code", "status", "msg"],
    "properties": {
        "code": TEXT | {"description": "For REST clients."},
        "status": {"type": "integer", "description": "For Atlas-style clients. Never 0."},
        "msg": TEXT | {"description": "The cause, and what to do."},
    },
}


def shared(schemas: Json) -> Json:
    schemes: Json = {
        "bearer": {"type": "http", "scheme": "bearer", "description": "A bearer key."},
        "basic": {
            "type": "http",
            "scheme": "basic",
            "description": "Any name, and a bearer key as its password.",
        },
    }
    described = dict.fromkeys(conf.key_headers, "A bearer key, in a header of its own.") | SIGNATURE
    for name, description in described.items():
        description = description.format(prefix=conf.key_prefix)
        schemes[name] = {"type": "apiKey", "in": "header", "name": name, "description": description}
    headers = {name: {"schema": schema, "description": text} for name, (schema, text) in HEADERS.items()}
    return {"securitySchemes": schemes, "headers": headers, "schemas": schemas | {"Error": ERROR}}


def security() -> list[Json]:
    """Any one of these. A signature takes all four of its headers."""
    return [
        {name: [] for name in names} for names in (["bearer"], ["basic"], *zip(conf.key_headers), SIGNATURE)
    ]


def reference(kind: str, name: str) -> Json:
    return {"$ref": f"#/components/{kind}/{name}"}
