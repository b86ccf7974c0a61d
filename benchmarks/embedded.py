"""The time that the middleware adds to a trivial DRF view, beside other limiters."""

import argparse
import itertools
import time

from harness import CORES, interleaved, on_core, private_site, table, wsgi_caller

BODY = b'{"outboundSegments": [{"carrier": "VJ", "fromCity": "SGN", "toCity": "HAN"}], "adultNum": 1}'
PLAN = {"rate_per_second": 1e6, "burst": 10**6, "daily_quota": 10**9}
ALLOWANCE = {"free_searches_per_day": 10**8, "searches_per_booking": 500}
ACCESS = {"plan": "ample", "allowed_ips": ["10.0.0.0/8", "127.0.0.0/8"], "scopes": ["shop", "book"]}
CONFIGURATION = {
    "carrier": [{"code": "VJ"}],
    "plan": [{"name": "ample"} | PLAN | ALLOWANCE],
    "client": [
        {"code": "NORMAL", "live_approved": True, "live": ACCESS},
        {"code": "LIMITED", "live_approved": True, "live": ACCESS | {"daily_quota": 1}},
        {"code": "CONTROLLED", "live_approved": True, "live": ACCESS},
    ],
    "rule": [
        {"limit": 10**7, "base_orders": 100, "mode": "enforce"},
        {"client": "CONTROLLED", "limit": 0.5, "base_orders": 1, "mode": "enforce"},
    ],
}


def application(view, *middleware):
    """A project of one URL, so that no candidate pays for finding its view."""
    from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
    from django.test import override_settings
    from django.urls import path

    class Request(WSGIRequest):
        urlconf = (path("offers", view.as_view()),)

    with override_settings(MIDDLEWARE=list(middleware)):
        handler = WSGIHandler()
    handler.request_class = Request
    return handler


def candidates():
    from peers import Bare, Gated, Stock
    from rest_framework_api_key.models import APIKey

    from l2b.counting import buffer, slots
    from l2b.evaluation import runs
    from l2b.transfer import config
    from ratelimits.issuing import issue_key
    from ratelimits.models import Account

    config.apply(CONFIGURATION)
    gated = application(Gated, "l2b.gate.middleware.GateMiddleware")
    keys = {
        account.client.code: issue_key(account).secret
        for account in Account.objects.filter(environment="live")
    }

    def call(app, key, **options):
        return wsgi_caller(app, "POST", "/offers", BODY, HTTP_AUTHORIZATION=key, **options)

    for key in keys.values():
        call(gated, f"Bearer {key}")()
    buffer.calls.flush()
    for slot in range(1, 5):
        list(runs.evaluate(slots.containing(time.time()) + 300 * slot))

    # DRF's throttles rewrite a caller's whole history each time. Callers change, to keep it short.
    stock, calls = (
        call(application(Stock), f"Api-Key {APIKey.objects.create_key(name='a')[1]}"),
        itertools.count(),
    )
    return {
        "bare": call(application(Bare), "Bearer key"),
        "L2B, admitted": call(gated, f"Bearer {keys['NORMAL']}"),
        "limits": call(application(Bare, "peers.limits_middleware"), "Bearer key"),
        "throttled-py": call(application(Bare, "peers.throttled_middleware"), "Bearer key"),
        "api-key and DRF throttles": lambda: stock(HTTP_X_CALLER=str(next(calls) // 200)),
        "429": call(gated, f"Bearer {keys['LIMITED']}", expect=429),
        "907": call(gated, f"Bearer {keys['CONTROLLED']}", expect=429),
        "401": call(gated, "Bearer dt_live_wrong", expect=401),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--redis-apart", action="store_true", help="Give Redis another core.")
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    with private_site("peer_settings", redis_core=CORES[-1 if options.redis_apart else 0]), on_core(CORES[0]):
        calls = candidates()
        times = interleaved(calls, rounds=options.rounds, calls=100)
        shown = {name: dict(calls[name].headers) for name in ("L2B, admitted", "907")}
    assert shown["L2B, admitted"]["x-l2b-limit"] == "10000000"
    assert shown["907"]["x-l2b-state"] == "REJECTED"

    bare, ours = times.pop("bare"), times["L2B, admitted"]
    where = "another" if options.redis_apart else "the same"
    refusals = {name: times.pop(name) for name in ("429", "907", "401")}
    table(
        f"Added to a {bare:.0f} µs DRF view, with Redis on {where} core",
        ["Limiter", "Adds", "L2B's share of that"],
        [
            (name, f"{took - bare:.0f} µs", f"{(ours - bare) / (took - bare):.2f}")
            for name, took in times.items()
        ],
    )
    table(
        f"Refusals, beside a {ours:.0f} µs admitted call",
        ["Answer", "Whole call", "Ratio"],
        [(name, f"{took:.0f} µs", f"{took / ours:.2f}") for name, took in refusals.items()],
    )


if __name__ == "__main__":
    main()
