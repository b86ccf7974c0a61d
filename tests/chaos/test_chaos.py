"""Faults on real processes under load. `make chaos` runs more seeds, each with every fault."""

import json
import random
import time
from contextlib import ExitStack

import pytest
from django.db.models import Max, Sum

from l2b.models import Booking, BookingAttempt, Dimension, SlotCount, Snapshot
from l2b.site import servers
from l2b.site.data import DataFolder
from l2b.site.processes import Supervisor
from l2b.transfer import config
from tests.chaos.deployment import EVALUATION_SECONDS, FAULTS, SEEDS, Deployment
from tests.chaos.traffic import VERIFIES_PER_ORDER, Honest, Keyless, Restless, Supplier
from tests.support.api import Api
from tests.support.site import eventually
from tests.support.upstream import Reply, Upstream
from webhooks.models import Delivery

CLIENTS = ("HONEST", "RESTLESS", "KEYLESS")
SHORT_RUN = ["kill_web", "empty_redis_without_postgres", "restart_postgres", "kill_workers"]
# Counts wait in a web worker's memory for at most this long.
FLUSH_SECONDS = 1


def configure(receiver):
    live = {"plan": "standard", "rate_per_second": 1000, "burst": 1000}
    rule = {"carrier": "", "action": "VERIFY", "mode": "enforce"}
    config.apply(
        {
            "carrier": [{"code": code} for code in Restless.CARRIERS],
            "client": [{"code": code, "live_approved": True, "live": live} for code in CLIENTS],
            "rule": [
                rule | {"client": "HONEST", "limit": VERIFIES_PER_ORDER * 1.5, "base_orders": 5},
                rule | {"client": "RESTLESS", "limit": 3, "base_orders": 1, "control_after": 1},
            ],
            "channel": [{"client": "RESTLESS", "kind": "webhook", "target": receiver.url}],
        }
    )


def last_evaluation():
    moment = Dimension.objects.aggregate(latest=Max("evaluated_at"))["latest"]
    return moment.timestamp() if moment else 0


def wait_for_an_evaluation():
    wanted = time.time() + FLUSH_SECONDS + EVALUATION_SECONDS
    eventually(lambda: last_evaluation() > wanted, seconds=90)


def inflict(deployment, fault, seconds):
    """Returns the span of time whose counts the fault is allowed to lose."""
    began, evaluated = time.time(), last_evaluation()
    getattr(deployment, fault)(seconds)
    if fault == "kill_web":
        return began - FLUSH_SECONDS, began + 0.2
    return (evaluated - FLUSH_SECONDS, time.time() + 0.2) if fault.startswith("empty_redis") else (0, 0)


@pytest.mark.parametrize("seed", SEEDS or ["short"])
def test_no_fault_costs_a_booking_or_a_notice(
    seed, configured, upstream, private_servers, settings, tmp_path
):
    settings.L2B_OUTBOUND_ALLOW = ["127.0.0.0/8"]
    chance, data = random.Random(seed), DataFolder(tmp_path)
    supplier = upstream.reply = Supplier(upstream)
    with ExitStack() as stack:
        receiver = stack.enter_context(Upstream())
        receiver.reply = Reply()
        configure(receiver)
        honest_key, restless_key, keyless_key = (Api.for_client(code).secret for code in CLIENTS)
        stack.enter_context(servers.socket_folder(data))
        deployment = Deployment(stack.enter_context(Supervisor()), data, private_servers[0], chance)
        deployment.wait_until_healthy(honest_key)

        honest, restless, keyless = (
            Honest(deployment.ports, honest_key, seed),
            Restless(deployment.ports, restless_key, seed),
            Keyless(deployment.ports, keyless_key, seed),
        )
        at_risk = []
        with ExitStack() as traffic:
            for caller, threads in ((honest, 4), (restless, 1), (keyless, 1)):
                caller.start(threads)
                traffic.callback(caller.stop)
            for fault in chance.sample(FAULTS, len(FAULTS)) if SEEDS else SHORT_RUN:
                wait_for_an_evaluation()
                at_risk.append(inflict(deployment, fault, chance.uniform(0.5, 2.5)))
                deployment.wait_until_healthy(honest_key)
        wait_for_an_evaluation()
        deployment.wait_until_healthy(honest_key)

        transitions = Snapshot.objects.filter(dimension__account__client__code="RESTLESS").exclude(
            previous_state=""
        )
        announced = {
            (carrier, state, f"{end:%Y-%m-%dT%H:%M:%SZ}")
            for carrier, state, end in transitions.values_list("dimension__carrier", "state", "window_end")
        }
        eventually(lambda: not Delivery.objects.pending().exists(), seconds=90)

    statuses = honest.statuses + restless.statuses + keyless.statuses
    assert set(statuses) <= {200, 409, 503, "no answer"}, (data.logs / "l2b.log").read_text()
    assert set(supplier.orders.values()) == {1}

    booked = list(Booking.objects.values_list("account__client__code", "reference"))
    unknown = set(BookingAttempt.objects.values_list("account__client__code", "reference"))
    assert len(booked) == len(set(booked)) > 20
    assert set(booked) <= supplier.paid
    assert supplier.paid - set(booked) - unknown == set()

    notices = [json.loads(received.body)["data"] for received in receiver.received]
    assert len(announced) > 5
    assert (
        announced - {(notice["carrier"], notice["state"], notice["windowEnd"]) for notice in notices} == set()
    )

    honests = {"dimension__account__client__code": "HONEST", "dimension__action": "VERIFY"}
    assert not Snapshot.objects.filter(state="CONTROL", **honests).exists()
    counted = SlotCount.objects.filter(**honests).aggregate(live=Sum("live"))["live"]
    safe = sum(not any(start <= at <= end for start, end in at_risk) for at in honest.verified_at)
    assert safe <= counted <= supplier.verifies["HONEST"]

    print(
        f"\nseed {seed}: {dict(statuses)}; {len(supplier.orders)} orders, each run once; "
        f"{len(booked)} of {len(supplier.paid)} payments booked, {len(unknown)} unknown; "
        f"{len(announced)} notices, all delivered; {counted} of {len(honest.verified_at)} verifies counted"
    )
