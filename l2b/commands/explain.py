"""Say what the gateway would make of a saved request and its response. It calls and stores nothing."""

from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.management.base import CommandError, OutputWrapper


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("request", type=Path, help="A file of raw HTTP, or a bare body.")
    parser.add_argument("response", type=Path, nargs="?", help="Likewise, such as what `curl -i` prints.")
    given = parser.add_argument_group("for a bare body, or in place of what a file says")
    given.add_argument("--path", default="", help="Where the request was sent, with any query.")
    given.add_argument("--method", default="", help="The default is POST, or GET for an empty file.")
    given.add_argument("--header", action="append", default=[], metavar="'NAME: VALUE'", help="Repeatable.")
    given.add_argument("--status", type=int, help="The response's HTTP status. The default is 200.")


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    if not apps.is_installed("l2b.gateway"):
        raise CommandError("It explains gateway routes, and l2b.gateway is not in INSTALLED_APPS.")
    from l2b.gateway.explain import messages
    from l2b.gateway.explain.explanations import explain

    if (status := options["status"]) is not None and not 200 <= status <= 599:
        raise CommandError("--status must be from 200 to 599.")
    with _bytes_of(options["request"], messages.most_request_bytes()) as saved:
        request = messages.read_request(saved, options["method"], options["path"], options["header"])
    reply = messages.read_response(b"", status) if status else None
    if options["response"]:
        with _bytes_of(options["response"], messages.most_response_bytes()) as saved:
            reply = messages.read_response(saved, status)
    out.write("\n".join(explain(request, reply).lines()))


@contextmanager
def _bytes_of(file: Path, limit: int) -> Iterator[bytes]:
    """Enough to tell that it is over the limit. A complaint about them names the file."""
    try:
        with file.open("rb") as stream:
            yield stream.read(limit + 1)
    except OSError as error:
        raise CommandError(f"{file}: {error.strerror}.") from None
    except ValidationError as error:
        raise CommandError(f"{file}: {error.message}") from None
