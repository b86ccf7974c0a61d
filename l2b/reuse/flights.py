"""Live searches that others wait for, on any worker or node.

The leader holds a short lease in Redis, which its worker renews. So if it is killed, the rest soon go live.
"""

import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ratelimits.core import background, redis_keys
from ratelimits.core.redis import Command, RedisUnavailable, request_redis

LEASE_MILLISECONDS = 3000


def key_of(name: bytes) -> str:
    return redis_keys.reuse(f"flight:{name.hex()}")


def claim(name: bytes, token: str) -> Command:
    """The reply is the leader's token, or None if this call now leads."""
    return "SET", key_of(name), token, "NX", "GET", "PX", LEASE_MILLISECONDS


def release(name: bytes) -> Command:
    return "DEL", key_of(name)


class Flights:
    """Those that this worker leads or waits for. However many calls wait, it asks about each once."""

    def __init__(self) -> None:
        self.reset()
        background.after_fork(self.reset)

    def reset(self) -> None:
        self.led: dict[str, bytes] = {}  # by token, its name
        self._awaited: dict[tuple[bytes, str], Future[None]] = {}
        self._lock, self._is_waiting = threading.Lock(), threading.Event()

    def landing(self, name: bytes, token: str) -> Future[None]:
        with self._lock:
            self._is_waiting.set()
            if (name, token) not in self._awaited:
                self._awaited[name, token] = shared_future()
            return self._awaited[name, token]

    def land(self, name: bytes, token: str) -> None:
        with self._lock:
            landing = self._awaited.pop((name, token), None)
            if not self._awaited:
                self._is_waiting.clear()
        if landing:
            landing.set_result(None)

    def renew(self) -> None:
        if names := list(self.led.values()):
            with suppress(RedisUnavailable):
                request_redis.exchange([("PEXPIRE", key_of(name), LEASE_MILLISECONDS) for name in names])

    def watch(self) -> None:
        """It sleeps until some call waits."""
        self._is_waiting.wait()
        if not (awaited := list(self._awaited)):
            return
        try:
            leaders = request_redis.run("MGET", *(key_of(name) for name, _ in awaited))
        except RedisUnavailable:
            leaders = [None] * len(awaited)
        for (name, token), leader in zip(awaited, leaders, strict=True):
            if leader != token.encode():
                self.land(name, token)


def shared_future() -> Future[Any]:
    """One that a caller who gives up cannot cancel for the rest."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


FLIGHTS = Flights()
