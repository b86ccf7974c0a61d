import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from hiredis import pack_command

Argument = str | bytes | int | float
Command = tuple[Argument, ...]


class Packed(tuple[Argument, ...]):
    """A command that is sent again and again, so it keeps the form that it takes on the wire."""

    def __init__(self, command: Command) -> None:
        self.wire: bytes = pack_command(self)  # type: ignore[arg-type]


class Script:
    """Calling it gives the command that runs it."""

    _sources: dict[Argument, bytes] = {}

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.sha = hashlib.sha1(source, usedforsecurity=False).hexdigest()
        self._sources[self.sha] = source

    @classmethod
    def load(cls, package: str, name: str) -> "Script":
        return cls(files(package).joinpath("lua", f"{name}.lua").read_bytes())

    def __call__(self, keys: Sequence[str], *arguments: Argument) -> Command:
        return ("EVALSHA", self.sha, len(keys), *keys, *arguments)

    @classmethod
    def in_full(cls, command: Command) -> Command:
        """The same call, for a server that does not know the script."""
        return ("EVAL", cls._sources[command[1]], *command[2:])


def first_key(command: Command) -> Argument:
    return command[3] if command[0] in ("EVALSHA", "EVAL") else command[1]


def checked(replies: list[Any]) -> list[Any]:
    """Raises the first that is an error."""
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies
