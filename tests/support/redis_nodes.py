"""Real Redis Cluster and Sentinel set-ups on loopback."""

import secrets
from contextlib import suppress

import redis

from l2b.site import programs
from l2b.site.processes import Process
from tests.support.site import eventually, free_port

SLOTS = 16_384


class RedisNode:
    def __init__(self, supervisor, folder, password, *settings, sentinel=False):
        self.port = free_port()
        self.url = f"redis://:{password}@127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, protocol=2)
        home = folder / str(self.port)
        home.mkdir()
        lines = ["bind 127.0.0.1", f"port {self.port}", f"dir {home}", f"requirepass {password}", *settings]
        if not sentinel:
            lines += [f"masterauth {password}", 'save ""', "repl-diskless-sync-delay 0"]
        (home / "conf").write_text("\n".join(lines))
        command = [programs.redis_server(), home / "conf", *["--sentinel"] * sentinel]
        self.process = supervisor.start(Process("Redis", command, log=home / "log"))
        self.process.wait_until(self._answers)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def wait_until_it_follows(self):
        eventually(lambda: self.client.info("replication").get("master_link_status") == "up")

    def wait_until_it_has_all_of(self, master):
        written = master.client.info("replication")["master_repl_offset"]
        eventually(lambda: self.client.info("replication")["slave_repl_offset"] >= written)

    def cluster(self, *arguments):
        return self.client.execute_command("CLUSTER", *arguments)


def start_cluster(supervisor, folder):
    """Three masters that share the slots, and a replica of each."""
    password = secrets.token_hex()
    buses = [free_port() for _ in range(6)]
    settings = ["cluster-enabled yes", "cluster-node-timeout 1000", "cluster-replica-validity-factor 0"]
    nodes = [RedisNode(supervisor, folder, password, *settings, f"cluster-port {bus}") for bus in buses]
    masters, replicas = nodes[:3], nodes[3:]
    for number, master in enumerate(masters):
        master.cluster("ADDSLOTSRANGE", SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1)
    for node, bus in zip(nodes, buses, strict=True):
        for other in nodes:
            other.cluster("MEET", "127.0.0.1", node.port, bus)
    for master, replica in zip(masters, replicas, strict=True):
        name = master.cluster("MYID")
        eventually(lambda replica=replica, name=name: name in replica.cluster("NODES"))
        replica.cluster("REPLICATE", name)
    for replica in replicas:
        replica.wait_until_it_follows()
    eventually(lambda: all("cluster_state:ok" in node.cluster("INFO") for node in nodes))
    eventually(lambda: all(node.cluster("NODES").count("slave") == 3 for node in nodes))
    return masters, replicas


def start_sentinel(supervisor, folder):
    """A master, its replica, a sentinel, and the environment that points L2B at them."""
    password = secrets.token_hex()
    master = RedisNode(supervisor, folder, password)
    replica = RedisNode(supervisor, folder, password, f"replicaof 127.0.0.1 {master.port}")
    replica.wait_until_it_follows()
    watch = [f"monitor counters 127.0.0.1 {master.port} 1", f"auth-pass counters {password}"]
    watch += ["down-after-milliseconds counters 1000", "failover-timeout counters 3000"]
    settings = (f"sentinel {line}" for line in watch)
    sentinel = RedisNode(supervisor, folder, password, *settings, sentinel=True)
    eventually(
        lambda: [r for r in sentinel.client.sentinel_slaves("counters") if r["master-link-status"] == "ok"]
    )
    environment = {
        "REDIS_URL": f"redis://:{password}@counters/0",
        "L2B_REDIS_SENTINELS": f"127.0.0.1:{sentinel.port}",
        "L2B_SENTINEL_PASSWORD": password,
    }
    return master, replica, environment
