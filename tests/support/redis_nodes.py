"""Real Redis servers on loopback: alone, as a cluster or behind Sentinel, and with or without TLS."""

import secrets
from contextlib import contextmanager, suppress
from functools import partial

import redis

from l2b.site import programs
from l2b.site.processes import Process
from ratelimits.core.redis import background_redis, request_redis
from tests.support.site import eventually, free_port

SLOTS = 16_384


class RedisNode:
    def __init__(self, supervisor, folder, password, *settings, sentinel=False, certificate=None):
        """With a certificate it speaks only TLS, and `url` names that as the authority to trust."""
        self.port = free_port()
        home = folder / str(self.port)
        home.mkdir()
        lines = ["bind 127.0.0.1", f"dir {home}", f"requirepass {password}", *settings]
        if certificate:
            lines += ["port 0", f"tls-port {self.port}", "tls-replication yes", "tls-cluster yes"]
            lines += [f"tls-cert-file {certificate.path}", f"tls-key-file {certificate.key_path}"]
            lines += [f"tls-ca-cert-file {certificate.path}", "tls-auth-clients no"]
            self.url = f"rediss://:{password}@127.0.0.1:{self.port}?ssl_ca_certs={certificate.path}"
        else:
            lines += [f"port {self.port}"]
            self.url = f"redis://:{password}@127.0.0.1:{self.port}"
        any_name = {"ssl_check_hostname": False} if certificate else {}
        self.client = redis.Redis.from_url(self.url, decode_responses=True, protocol=2, **any_name)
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


@contextmanager
def counting_on_cluster(masters, settings):
    """Make this process keep its counters there."""
    settings.L2B_REDIS_CLUSTER = [master.url for master in masters]
    for store in (request_redis, background_redis):
        store.disconnect()
    try:
        yield
    finally:
        del settings.L2B_REDIS_CLUSTER
        for store in (request_redis, background_redis):
            store.disconnect()


def start_cluster(supervisor, folder, certificate=None):
    """Three masters that share the slots, and a replica of each."""
    password = secrets.token_hex()
    buses = [free_port() for _ in range(6)]
    settings = ["cluster-enabled yes", "cluster-node-timeout 1000", "cluster-replica-validity-factor 0"]
    start = partial(RedisNode, supervisor, folder, password, certificate=certificate)
    nodes = [start(*settings, f"cluster-port {bus}") for bus in buses]
    masters, replicas = nodes[:3], nodes[3:]
    for number, master in enumerate(masters):
        master.cluster("ADDSLOTSRANGE", SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1)
    for node, bus in zip(nodes, buses, strict=True):
        # A node that met itself could hear its own old role late, and go back to being a master.
        for other in (other for other in nodes if other is not node):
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


def start_sentinel(supervisor, folder, certificate=None):
    """A master, its replica, a sentinel, and the environment that points L2B at them."""
    password = secrets.token_hex()
    start = partial(RedisNode, supervisor, folder, password, certificate=certificate)
    master = start()
    replica = start(f"replicaof 127.0.0.1 {master.port}")
    replica.wait_until_it_follows()
    watch = [f"monitor counters 127.0.0.1 {master.port} 1", f"auth-pass counters {password}"]
    watch += ["down-after-milliseconds counters 1000", "failover-timeout counters 3000"]
    settings = (f"sentinel {line}" for line in watch)
    sentinel = start(*settings, sentinel=True)
    eventually(
        lambda: [r for r in sentinel.client.sentinel_slaves("counters") if r["master-link-status"] == "ok"]
    )
    environment = {
        "REDIS_URL": master.url.replace(f"127.0.0.1:{master.port}", "counters/0"),
        "L2B_REDIS_SENTINELS": f"127.0.0.1:{sentinel.port}",
        "L2B_SENTINEL_PASSWORD": password,
    }
    return master, replica, environment
