"""Routing commands across a Redis Cluster.

redis-py's own cluster client retries on timeouts, and so could charge twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

from redis import ConnectionPool
from redis.connection import parse_url
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, ClusterDownError, MovedError, RedisError

from ratelimits.core.redis.commands import Command, Script, checked, first_key
from ratelimits.core.redis.nodes import Node

Address = tuple[str, int]


class Cluster:
    def __init__(self, urls: Sequence[str], timeout: float) -> None:
        self._pool = ConnectionPool.from_url(urls[0])
        self._timeout = timeout
        self._nodes: dict[Address, Node] = {}
        self._owners: list[Node | None] = []
        for options in map(parse_url, urls):
            self._node((options["host"], options.get("port", 6379)))

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        owners = self._owners or self._learn_owners()
        positions: defaultdict[Node, list[int]] = defaultdict(list)
        for position, command in enumerate(commands):
            key = first_key(command)
            owner = owners[key_slot(key if isinstance(key, bytes) else str(key).encode())]
            if owner is None:
                raise ClusterDownError("No node serves this key's slot.")
            positions[owner].append(position)

        replies: list[Any] = [None] * len(commands)
        for node, own in positions.items():
            for position, reply in zip(own, node.exchange([commands[at] for at in own]), strict=True):
                replies[position] = (
                    self._follow(reply, commands[position]) if isinstance(reply, AskError) else reply
                )
        return replies

    def ping(self) -> None:
        for node in set(self._learn_owners()):
            if node is None or b"cluster_state:ok" not in checked(node.exchange([("CLUSTER", "INFO")]))[0]:
                raise ClusterDownError("Some slots are not served.")

    def a_key_on_each(self, prefix: str) -> list[str]:
        owners = self._owners or self._learn_owners()
        wanted, names = len(set(owners)), (f"{prefix}:{number}" for number in count())
        keys: dict[Node | None, str] = {}
        while len(keys) < wanted:
            name = next(names)
            keys[owners[key_slot(name.encode())]] = name
        return list(keys.values())

    def disconnect(self) -> None:
        self._owners = []
        for node in list(self._nodes.values()):
            node.disconnect()

    def _follow(self, redirection: AskError, command: Command) -> Any:
        """A redirected command did not run, so sending it on is safe."""
        node = self._node(redirection.node_addr)
        if isinstance(redirection, MovedError):
            self._owners = []
        # ASKING covers one command, which leaves no room for learning that the script is unknown.
        in_full = Script.in_full(command) if command[0] == "EVALSHA" else command
        return node.exchange([("ASKING",), in_full])[1]

    def _learn_owners(self) -> list[Node | None]:
        failure = None
        for address, node in list(self._nodes.items()):
            try:
                (ranges,) = checked(node.exchange([("CLUSTER", "SLOTS")]))
            except RedisError as error:
                failure = error
                # It goes to the back, so that the next look does not wait for it first.
                self._nodes[address] = self._nodes.pop(address, node)
                continue
            owners: list[Node | None] = [None] * REDIS_CLUSTER_HASH_SLOTS
            for first, last, (host, port, *_), *_ in ranges:
                owner = self._node((host.decode() if host else address[0], port))
                owners[first : last + 1] = [owner] * (last + 1 - first)
            self._owners = owners
            return owners
        raise ClusterDownError(f"No node of the cluster answers: {failure}")

    def _node(self, address: Address) -> Node:
        return self._nodes.get(address) or self._nodes.setdefault(
            address, Node(self._pool, self._timeout, address=address)
        )
