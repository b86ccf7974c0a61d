"""What reuse saved and saw: summed in each worker, then in Redis, until an evaluation takes it."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import msgspec

from l2b.models.reuse import Kind
from l2b.policy.lifetimes import Terms
from ratelimits.core import redis_keys
from ratelimits.core.buffers import Buffer
from ratelimits.core.redis import RedisUnavailable, Script, background_redis, request_redis

ADD, TAKE = Script.load("l2b", "add_tallies"), Script.load("l2b", "take_hash")

# Partners can make up any number of markets, which must not push out the other rows.
OF_MARKETS, OF_THE_REST = redis_keys.reuse("tallies:markets"), redis_keys.reuse("tallies")
MOST_ROWS, ROWS_AT_ONCE = 50_000, 200


class Route(NamedTuple):
    name: str
    is_observed: bool
    terms: Terms


class Subject(NamedTuple):
    """What one answer is counted under."""

    route: Route
    account_id: int
    market: str | None  # None for a sandbox's, which teaches nothing and saves nothing
    band: int
    carriers: frozenset[str]
    obstacle: str = ""  # why it could not be kept


class Tally(NamedTuple):
    answers: float = 1
    reused: float = 0
    ages: float = 0  # of the reused
    stale: float = 0  # as estimated or, under `observe`, as seen
    risk: float = 0
    changes: float = 0  # these three as in `lifetimes.Seen`
    exposure: float = 0
    cut_short: float = 0


Row = tuple[Route, Kind, str, int]  # the last is a market's band

_numbers = struct.Struct("<" + "d" * len(Tally._fields))
_decode = msgspec.json.Decoder(Row).decode


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


def take() -> dict[Row, Tally]:
    pairs = list(chain(*background_redis.exchange([TAKE([OF_MARKETS]), TAKE([OF_THE_REST])])))
    return {
        _decode(row): Tally(*_numbers.unpack(sums)) for row, sums in zip(pairs[::2], pairs[1::2], strict=True)
    }


def _write(noted: list[tuple[Subject, Tally]]) -> None:
    """They are estimates for people and for learning, so what Redis misses is let go."""
    alike, rows = defaultdict(list), defaultdict(list)
    for subject, tally in noted:
        alike[subject].append(tally)
    for subject, tallies in alike.items():
        summed = total(tallies) if len(tallies) > 1 else tallies[0]
        for row in _rows_of(subject):
            rows[row].append(summed)
    packed: defaultdict[str, list[bytes]] = defaultdict(list)
    for row, tallies in rows.items():
        key = OF_MARKETS if row[1] is Kind.MARKET else OF_THE_REST
        packed[key] += msgspec.json.encode(row), _numbers.pack(*total(tallies))
    with suppress(RedisUnavailable):
        request_redis.exchange(
            [
                ADD([key], _numbers.format, MOST_ROWS, *pairs[start : start + 2 * ROWS_AT_ONCE])
                for key, pairs in packed.items()
                for start in range(0, len(pairs), 2 * ROWS_AT_ONCE)
            ]
        )


def _rows_of(subject: Subject) -> Iterator[Row]:
    route = subject.route
    yield route, Kind.ACCOUNT, str(subject.account_id), 0
    if subject.market is None:
        return
    yield route, Kind.ROUTE, "", 0
    yield route, Kind.MARKET, subject.market, subject.band
    for carrier in subject.carriers:
        yield route, Kind.CARRIER, carrier, 0
    if subject.obstacle:
        yield route, Kind.OBSTACLE, subject.obstacle, 0


answers = Buffer(_write, most=100_000)
