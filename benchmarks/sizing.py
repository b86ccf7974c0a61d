"""What a deployment needs: Redis's CPU and memory, and the database's growth."""

import logging
import os
import time

import population
from costs import redis_cpu
from evaluation import HOUR, SLOT, count_calls, evaluate
from harness import private_site, table

CLIENTS, DIMENSIONS_PER_CLIENT, TOKENS, CALLS = 500, 20, 50_000, 200
DIMENSIONS = CLIENTS * DIMENSIONS_PER_CLIENT


def redis_bytes(pattern):
    from django_redis import get_redis_connection

    redis = get_redis_connection()
    return sum(redis.memory_usage(key, samples=0) or 0 for key in redis.scan_iter(pattern, count=1000))


def row_bytes(model):
    """With its share of the table's indexes."""
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_total_relation_size(%s)", [model._meta.db_table])
        return cursor.fetchone()[0] / model.objects.count()


def memory_of_accounts():
    hour = int(time.time() - SLOT) // HOUR * HOUR
    population.grow_to(CLIENTS)
    population.add_history(DIMENSIONS_PER_CLIENT, hour - SLOT)
    count_calls(hour)
    evaluate(hour)
    count_calls(hour + SLOT)
    return [
        ("An account in use, with one key and a 7-day window", redis_bytes("*:meters") / CLIENTS),
        ("An active dimension", (redis_bytes("*:decisions") + redis_bytes("*:counts*")) / DIMENSIONS),
    ]


def memory_of_calls():
    from agency import Partner

    from l2b.reuse import tokens
    from ratelimits.core.redis import background_redis
    from ratelimits.core.redis_keys import AccountKeys

    partner = Partner("HOARDER", signing=True)
    keys, call = AccountKeys(partner.account.pk), partner.signed()
    for _ in range(CALLS):
        call()
    for _ in range(TOKENS // 500):
        carriers = {os.urandom(120).hex(): "VJ" for _ in range(500)}
        background_redis.exchange([tokens.remember(keys, carriers, True, time.time(), HOUR)])
    return [
        ("A remembered token, of any length", redis_bytes(f"{keys.prefix}*tokens*") / TOKENS),
        ("A signed call, while its timestamp is good", redis_bytes(f"{keys.prefix}nonce*") / CALLS),
    ]


def cpu_of_calls():
    import agency

    for name, call in agency.calls().items():
        call()
        before = redis_cpu()
        for _ in range(CALLS):
            call()
        seconds = (redis_cpu() - before) / CALLS
        yield name, f"{seconds * 1e6:,.0f} µs", f"{1 / seconds:,.0f}"


def growth():
    from agency import Partner
    from django.db import connection

    from l2b.models import Booking, SlotCount, Snapshot
    from l2b.models.counts import CarrierDay
    from ratelimits.models import DailyRequests, DailySearches
    from ratelimits.models.idempotency import IdempotencyRecord

    order = Partner("BUYER").order_once()
    for _ in range(CALLS * 3):
        order()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    count, snapshot = row_bytes(SlotCount), row_bytes(Snapshot)
    return [
        ("A NORMAL dimension's day, one slot in ten busy", 28.8 * count + 24 * snapshot),
        ("A NORMAL dimension's day, every slot busy", 288 * count + 24 * snapshot),
        ("A watched dimension's day, every slot busy", 288 * (count + snapshot)),
        ("An account's day, with one key", row_bytes(DailyRequests) + row_bytes(DailySearches)),
        ("An account's day on one carrier and action", row_bytes(CarrierDay)),
        ("A booking", row_bytes(Booking)),
        ("An idempotent call with a 2 KB answer, until it expires", row_bytes(IdempotencyRecord)),
    ]


def in_bytes(rows):
    return [(name, f"{size:,.0f}") for name, size in rows]


if __name__ == "__main__":
    with private_site():
        population.configure()
        table("Redis memory", ["For each", "Bytes"], in_bytes(memory_of_accounts() + memory_of_calls()))
        table("Database growth, with indexes", ["For each", "Bytes"], in_bytes(growth()))
        table(
            "Redis CPU. A lone caller wakes it for each call, so a busy one spends less",
            ["Call", "CPU", "Calls a second on one core"],
            cpu_of_calls(),
        )
        logging.disable()  # background jobs would report the servers stopping
