"""The whole answer, for the command and the admin's page alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from l2b.evaluation.rules import rulebook
from l2b.formats.messages import Reply
from l2b.gateway.explain import counting, routing
from l2b.gateway.explain.dry_runs import dry_run
from l2b.gateway.explain.messages import SavedRequest
from l2b.gateway.explain.quoting import printable, shortened
from l2b.gateway.explain.results import Result, Results
from l2b.gateway.paths import is_reserved
from l2b.gateway.routing import routes

LONGEST_SOURCE = 100


@dataclass
class Explanation:
    route: Sequence[str]
    operations: Sequence[Result] = ()
    expressions: Sequence[Result] = ()
    counted: Sequence[str] = ("Nothing is counted by the gateway.",)

    @property
    def tables(self) -> list[tuple[str, Sequence[Result]]]:
        tables = ("Operations on this URL", self.operations), ("Expressions", self.expressions)
        return [(title, results) for title, results in tables if results]

    def lines(self) -> Iterator[str]:
        """For a terminal."""
        tables = [(title, list(_rows(results))) for title, results in self.tables]
        for title, lines in ("Route", self.route), *tables, ("What is counted", self.counted):
            yield title
            yield from (f"  {printable(line)}" for line in lines)
            yield ""


def explain(request: SavedRequest, reply: Reply | None) -> Explanation:
    # Whoever asks has often just saved a route or a carrier.
    table, _ = routes.refreshed(), rulebook.refreshed()
    method, path = request.method, request.raw_path
    if is_reserved(method, unquote(path)) or not (match := table.find(method, path)):
        return Explanation(list(routing.of_miss(method, path, table)))
    results = Results(run := dry_run(match, request, reply))
    return Explanation(
        list(routing.of_match(run, table, results.quote)),
        list(results.of_operations()),
        list(results.of_expressions()),
        list(counting.of(run, results.quote)),
    )


def _rows(results: Sequence[Result]) -> Iterator[str]:
    for name, source, value in results:
        yield f"{name}: {value}"
        if source:
            yield f"    {shortened(' '.join(source.split()), LONGEST_SOURCE)}"
