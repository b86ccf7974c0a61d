"""Log lines that name their request, and hold no secret, query or body."""

import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

from l2b.monitoring.traces import current_trace

# Other libraries write what they like. These are a URL's password, a query, and the secret end of a key.
SECRETS = re.compile(r"(?<=://)[^\s/]+(?=@)|(?<=\?)[^\s'\"?]+=[^\s'\"]*|(?<=_live_)\w{20,}|(?<=_sbx_)\w{20,}")
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
WITHHELD = "[withheld]"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return orjson.dumps(_fields(record)).decode()


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        stack = fields.pop("exception", "")
        start = " ".join(fields.pop(name) for name in ("time", "level", "logger"))
        line = f"{start}: {fields.pop('message')}" + "".join(f" {k}={v}" for k, v in fields.items())
        return f"{CONTROL_CHARACTERS.sub(' ', line)}\n{stack}".rstrip()


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    trace = current_trace.get() or getattr(getattr(record, "request", None), "l2b_trace", None)
    message = record.getMessage()
    details: dict[str, Any] = {}
    if trace:
        details = {
            "request_id": trace.id,
            "method": trace.method,
            "route": trace.route_name(),
            "client": trace.client_code(),
        }
        # Django and others quote the path, and a link to reset a password is one.
        if trace.path != "/":
            for path in (trace.path, trace.path.encode("unicode_escape").decode()):
                message = message.replace(path, details["route"])
    details["status"] = getattr(record, "status_code", None)
    details["milliseconds"] = getattr(record, "milliseconds", None)
    if record.exc_info and (error := record.exc_info[1]):
        stack = _stack_alone(error) if trace else "".join(traceback.format_exception(error))
        details["exception"] = _clean(stack)
    return {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "message": _clean(message),
    } | {name: value for name, value in details.items() if value is not None}


def _stack_alone(error: BaseException) -> str:
    """An exception's own words often quote the value that caused it, which may come from a body."""
    chain = [error]
    while (cause := chain[0].__cause__ or chain[0].__context__) and cause not in chain:
        chain.insert(0, cause)
    return "\nwhich led to\n".join(
        f"{''.join(traceback.format_tb(each.__traceback__))}{type(each).__name__}: {WITHHELD}"
        for each in chain
    )


def _clean(text: str) -> str:
    return SECRETS.sub(WITHHELD, text).encode(errors="backslashreplace").decode()
