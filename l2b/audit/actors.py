"""Telling the triggers who is making a change.

A statement that writes configuration starts with a comment that names its author. Unlike a session
variable, that costs no round trip, and cannot stay behind on a pooled connection.
"""

import getpass
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model
from django.http import HttpRequest

from l2b.audit import tracked

WRITE = re.compile(r'(?:INSERT INTO|UPDATE|DELETE FROM) "?(l2b_\w+)')
WAYS_IN = {"admin": "admin", "l2b_portal": "portal"}
LONGEST_NAME = 254

current_request: ContextVar[HttpRequest | None] = ContextVar("l2b_request", default=None)
_through: ContextVar[str] = ContextVar("l2b_through", default="")
_unchanged_secrets: ContextVar[tuple[str, list[str]]] = ContextVar("l2b_unchanged", default=("", []))


@contextmanager
def acting_through(way: str) -> Iterator[None]:
    token = _through.set(way)
    try:
        yield
    finally:
        _through.reset(token)


def current() -> dict[str, str]:
    request = current_request.get()
    who, through = _of_process() if request is None else _of_request(request)
    return {"who": who[:LONGEST_NAME], "through": (_through.get() or through)[:LONGEST_NAME]}


def sign_statements(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if connection.vendor == "postgresql" and _sign not in connection.execute_wrappers:
        # At the front, because `execute_wrapper()` removes whichever is last when its block ends.
        connection.execute_wrappers.insert(0, _sign)


def note_unchanged_secrets(sender: type[Model], instance: Model, using: str, **kwargs: Any) -> None:
    """Saving encrypts a secret afresh, which to a trigger looks like a new one."""
    saved = kwargs["update_fields"]
    names = [field.name for field in tracked.fields(sender) if tracked.is_encrypted(field)]
    names = [name for name in names if saved is None or name in saved]
    if names and not instance._state.adding:
        stored = sender._base_manager.using(using).filter(pk=instance.pk).values(*names).first() or {}
        same = [name for name, secret in stored.items() if secret == getattr(instance, name)]
        _unchanged_secrets.set((sender._meta.db_table, same))


def _sign(execute: Callable[..., Any], sql: Any, *arguments: Any) -> Any:
    write = WRITE.match(sql) if isinstance(sql, str) else None
    if write and write[1] in _tracked_tables():
        table, same = _unchanged_secrets.get()
        _unchanged_secrets.set(("", []))
        signature = current() | {"unchanged": same if table == write[1] else []}
        # In hex, so that no name can end the comment.
        sql = f"/*l2b {json.dumps(signature).encode().hex()}*/ {sql}"
    return execute(sql, *arguments)


@cache
def _tracked_tables() -> set[str]:
    return {model._meta.db_table for model in tracked.installed()}


def _of_request(request: HttpRequest) -> tuple[str, str]:
    user, match = getattr(request, "user", None), request.resolver_match
    who = user.get_username() if hasattr(user, "get_username") and user else ""
    return str(who), WAYS_IN.get(match.app_name if match else "", "web")


def _of_process() -> tuple[str, str]:
    """The system's user, and a command such as `l2b apply`, without arguments that might be secret."""
    program = Path(sys.argv[0])
    words = [program.parent.name if program.stem == "__main__" else program.name, *sys.argv[1:3]]
    if words[1:2] == ["l2b"]:
        del words[0]
    who = ""
    # A container's user may have no name.
    with suppress(KeyError, OSError):
        who = getpass.getuser()
    return who, " ".join([words[0], *(word for word in words[1:2] if word.isidentifier())])
