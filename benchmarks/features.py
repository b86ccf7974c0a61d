"""Each kind of call beside a plain one, and a client's own figures at two sizes."""

import logging
import time

import population
from harness import CORES, interleaved, on_core, private_site, table, wsgi_caller

DIMENSIONS = (10, 1000)


def time_calls():
    import agency

    times = interleaved(agency.calls(), rounds=7, calls=15)
    table(
        "Whole calls to a view that costs nothing",
        ["Call", "Time", "Beside a plain call"],
        [(name, f"{took:,.0f} µs", f"{took / times['Plain call']:.1f}") for name, took in times.items()],
    )


def readers(dimensions):
    """Calls that read the figures of a client with this many dimensions."""
    from agency import Partner, application
    from django.contrib.auth.models import User
    from django.test import Client

    from l2b.counting import buffer, slots
    from l2b.counting.buffer import Outcome
    from l2b.evaluation import runs
    from l2b.site import wsgi
    from portal.models import Membership

    partner, now = Partner(f"READER{dimensions}"), time.time()
    actions = ["VERIFY", "GET_OFFERS", "GET_SEAT", "GET_LUGGAGE", "ORDER"]
    for number in range(dimensions):
        for age in range(number % 10, 288, 10):
            dimension = population.CARRIERS[number // 5], actions[number % 5]
            buffer.calls.add((partner.account.pk, int(now) - 300 * (age + 1), *dimension, Outcome.LIVE))
    buffer.calls.flush()
    runs.evaluate_batch([partner.account.pk], slots.latest_complete(now), now)

    user, browser = User.objects.create(username=f"reader{dimensions}"), Client()
    Membership.objects.create(user=user, client=partner.account.client)
    browser.force_login(user)
    home, session = f"/portal/clients/READER{dimensions}/live/", browser.cookies.output([], "", ";")
    return {
        "/v1/usage": wsgi_caller(
            application, "GET", "/v1/usage", HTTP_AUTHORIZATION=f"Bearer {partner.secret}"
        ),
        "The portal's card": wsgi_caller(wsgi.application, "GET", home, HTTP_COOKIE=session),
    }


def time_readers():
    calls = {(name, size): call for size in DIMENSIONS for name, call in readers(size).items()}
    times = interleaved(calls, rounds=10, calls=2)
    table(
        "A client's own figures",
        ["Page", "Dimensions", "Time", "Beside the smaller"],
        [
            (name, f"{size:,}", f"{took / 1000:.1f} ms", f"{took / times[name, DIMENSIONS[0]]:.1f}")
            for (name, size), took in sorted(times.items())
        ],
    )


if __name__ == "__main__":
    with private_site(), on_core(CORES[0]):
        population.configure()
        time_calls()
        time_readers()
        logging.disable()  # background jobs would report the servers stopping
