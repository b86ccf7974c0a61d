"""What partners are told. Backticks mark code. A test keeps docs/partners.md the same as this."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

Words = Sequence[StrOrPromise]


class Section(NamedTuple):
    title: StrOrPromise
    lead: StrOrPromise = ""
    columns: Words = ()
    rows: Sequence[Words] = ()
    points: Words = ()


GUIDE = [
    Section(
        _("Why was I limited?"),
        _(
            "Every refusal has the same body, with `code`, `status` and a `msg` that names the cause. A 429 "
            "from the first three limits spends nothing."
        ),
        [_("Code"), _("Cause"), _("What to do")],
        [
            [
                "`api_rate_limited`",
                _("The key called faster than its rate and burst allow."),
                _("Wait for `Retry-After` seconds, and spread your calls out."),
            ],
            [
                "`api_quota_exceeded`",
                _("The key has spent its daily quota. Polls count too."),
                _("Wait until midnight UTC."),
            ],
            [
                "`look_to_book_exceeded`",
                _("Your search allowance is spent."),
                _(
                    "Make a booking, wait until midnight UTC, or ask for a higher cap instead of retrying "
                    "through refusals."
                ),
            ],
            [
                "`l2b_rejected`",
                _(
                    "A dimension is in CONTROL or the search was shed, and there is no stored result for "
                    "this request. Its `status` is 907."
                ),
                _(
                    "Retry a bounded number of times, with backoff. `Retry-After` points at the next "
                    "evaluation."
                ),
            ],
        ],
    ),
    Section(
        _("The search allowance"),
        _(
            "Over a trailing window of days, each day grants free searches and each booking grants your "
            "cap: `allowance = free per day * days + cap * bookings`."
        ),
        points=[
            _(
                "Only flight and hotel searches count. Polling, pricing, fare rules and content reads do "
                "not, and a search that fails is given back."
            ),
            _(
                "A booking adds allowance at once. The oldest day drops out at midnight UTC, with its "
                "searches and its bookings."
            ),
            _(
                "The allowance is shared by all your keys in one environment. `GET /v1/usage` reports it, "
                "and spends no quota."
            ),
        ],
    ),
    Section(
        _("The ratio"),
        _(
            "A dimension is one carrier and one action, and each is judged alone: `ratio = live requests / "
            "(paid orders + base)` over a sliding window, and `usage = ratio / limit`. These are the usual "
            "thresholds. Each dimension's page in the portal shows its own."
        ),
        [_("Change"), _("When usage is")],
        [
            ["NORMAL → WARNING", _("80 percent or more, at one evaluation")],
            ["WARNING → CONTROL", _("100 percent or more, at three evaluations in a row")],
            ["CONTROL → WARNING", _("Below 90 percent, at three in a row")],
            ["WARNING → NORMAL", _("Below 70 percent, at three in a row")],
        ],
        [
            _("Only successful live requests count. Degraded, rejected, failed and replayed ones do not."),
            _(
                "On WARNING, look for duplicates, useless polling and blind retries, and reuse offers and "
                "sessions that are still valid."
            ),
            _("CONTROL on `ORDER` blocks no order."),
            _("New orders release control only at later evaluations, not at once."),
            _("After release, ramp up gradually and keep deduplicating."),
        ],
    ),
    Section(
        _("Searches and airlines"),
        _(
            "A flight search is one look on each airline that it reaches: those that it names, and those in "
            "its response. Its polls count no airline twice. Its action is `SEARCH`."
        ),
        points=[
            _(
                "An airline allows only so many looks for each paid order. When it has no room for more, "
                "some searches of those who are over that limit are shed: they get a stored result or 907."
            ),
            _(
                "You are never shed while your own looks on that airline, over 30 days, are within its "
                "limit. Only searches are shed, and never all of them."
            ),
            _(
                "You are warned one evaluation before, with `l2b.search_shedding`. The portal, and "
                "`shedding` in `GET /v1/usage`, give the paid orders that would end it."
            ),
            _(
                "A search that names no airline is judged on all that it may reach, so name those that you "
                "want. Some APIs instead leave a blocked airline out, and answer with the rest."
            ),
            _("Polls and hotel searches are never blocked."),
        ],
    ),
    Section(
        _("Reused answers"),
        _(
            "A search that repeats a recent one may be answered from its result. Such an answer has `Age`, "
            "in seconds, and a `Cache-Status` that ends in one of these."
        ),
        [_("Cache-Status"), _("Meaning")],
        [
            ["`l2b; hit`", _("It is the result of an earlier search.")],
            ["`l2b; fwd=miss; collapsed`", _("The same search was in flight, and you got its answer.")],
        ],
        [
            _(
                "It spends rate limit, quota and search allowance like any search. It is not a look, so it "
                "counts toward neither your look-to-book ratio on an airline nor that airline's contract."
            ),
            _("Its price may have changed since, so verify an offer before you book it."),
            _(
                "For a fresh answer, send `Cache-Control: no-cache`. For one at most N seconds old, send "
                "`Cache-Control: max-age=N`. A search that then goes live is a look."
            ),
            _("Neither gets a search past CONTROL or shedding: it is still degraded or rejected."),
            _("The portal's overview shows how many of your answers were reused."),
        ],
    ),
    Section(
        _("Headers"),
        _(
            "The headers, not the notices, are the truth. Check the body and `x-l2b-state`, not only the "
            "HTTP status: a rejection may come under HTTP 200."
        ),
        [_("Header"), _("Meaning")],
        [
            [
                "`x-l2b-state`",
                _(
                    "`NORMAL` or `WARNING`: the call went live, or was reused. `DEGRADED`: it was blocked, "
                    "and this is a stored result, as old as `Age` says. `REJECTED`: there was none. "
                    "`CONTROL` never appears."
                ),
            ],
            ["`x-l2b-current`", _("Your ratio at the last evaluation, such as `83.25`.")],
            ["`x-l2b-limit`", _("The ratio's limit, such as `80`.")],
            ["`x-l2b-window-minutes`", _("The length of the window, such as `1440`.")],
            ["`x-l2b-carrier`", _("On a degraded or rejected search, the airline that blocked it.")],
            ["`x-l2b-reason`", _("`contract` if that search was shed. Otherwise it is absent.")],
            ["`RateLimit`", _("What is left of the key's limits. `RateLimit-Policy` gives their sizes.")],
            ["`Retry-After`", _("Whole seconds to wait, on a refusal.")],
        ],
        [
            _(
                "`unknown` in place of a number does not mean healthy. It means that no recent evaluation "
                "applies."
            ),
            _(
                "A search's headers describe the worst of its dimensions. `WARNING` may also mean that you "
                "have been warned of shedding."
            ),
            _("A degraded price or seat may be stale."),
        ],
    ),
    Section(
        _("Keys and signatures"),
        _(
            "One base URL serves both environments, and the key chooses. Send a bearer key as "
            "`Authorization: Bearer KEY`. With a signing key, send these instead."
        ),
        [_("Header"), _("Value")],
        [
            ["`X-Key-Id`", _("The key's id.")],
            ["`X-Timestamp`", _("Unix seconds, within 300 of the true time.")],
            ["`X-Nonce`", _("Any text that you have not sent before, even in a retry.")],
            [
                "`X-Signature`",
                _(
                    "The hex HMAC-SHA256, keyed with the whole key, of five lines joined by a newline: the "
                    "method, the path with its query, the timestamp, the nonce, and the hex SHA-256 of the "
                    "body."
                ),
            ],
        ],
    ),
    Section(
        _("Retrying an order"),
        points=[
            _(
                "Send a unique `Idempotency-Key`, of up to 128 characters, with each call that orders, "
                "pays, tickets or cancels."
            ),
            _(
                "For 72 hours, a retry with the same key and body gets the first response, with "
                "`Idempotent-Replayed: true`. A different body gets 409."
            ),
            _(
                "On `idempotency_outcome_unknown`, do not try again with a new key: the first call may have "
                "worked. Contact your account manager."
            ),
        ],
    ),
    Section(
        _("Webhooks"),
        points=[
            _("Store a webhook before you answer 200. Any other answer, even 204, is retried."),
            _("Check `webhook-signature` with a Standard Webhooks library."),
            _(
                "Deduplicate on `notificationId`, keep state by `clientCode`, `carrier` and `action`, and "
                "order events by `windowEnd`."
            ),
            _("Ignore unknown fields and enum values, in webhooks and in responses."),
        ],
    ),
]

# Latest first. Add every change that a partner could notice.
CHANGELOG = [
    Section(
        _("Version 1, with reused searches"),
        points=[
            _("A repeated search may be answered from a recent result, with `Age` and `Cache-Status`."),
            _("A search's `Cache-Control: no-cache` or `max-age` is obeyed."),
        ],
    ),
    Section(
        _("Version 1, with searches counted by airline"),
        points=[
            _("A flight search counts on each airline that it reaches, under the action `SEARCH`."),
            _("Searches and their polls carry the `x-l2b-*` headers of their worst dimension."),
            _(
                "A search may be degraded, or rejected with 907. It then has `x-l2b-carrier`, and "
                "`x-l2b-reason: contract` if it was shed for an airline's contract."
            ),
            _("The `l2b.search_shedding` webhook, and `shedding` in `GET /v1/usage`."),
        ],
    ),
    Section(
        _("Version 1, revised"),
        _("No endpoint or field has changed."),
        points=[
            _("A body may have a byte order mark, or be in the charset that `Content-Type` names."),
            _("A request that gives one field two values, in its body or its query string, may get 400."),
            _("A call with a `requestId` is a poll only if it has none of a search's fields."),
            _("Calls that spend no quota have a rate limit of their own, of at least 10 a second."),
            _("A client with very many calls in flight, or unread responses, may get 429."),
            _("After any 429, a retry with the same `Idempotency-Key` runs."),
            _("In `RateLimit`, `t` is the number of seconds until more calls are allowed."),
            _("A bearer key may also be sent as the password of HTTP Basic, with any name."),
            _("An `action` may be any upper-case name, in `GET /v1/usage` and in webhooks."),
            _(
                "`GET /v1/schema` and the API reference list every endpoint of this site, and say which "
                "keys each takes."
            ),
        ],
    ),
    Section(
        _("Version 1"),
        _("The first release."),
        points=[
            _(
                "Flight and hotel search, pricing, orders, bookings, ticketing and cancellation under "
                "`/v1`, and the `.do` endpoints."
            ),
            _("Bearer keys and signing keys, for the sandbox and for live."),
            _("Rate limits, daily quotas and the search allowance, with `RateLimit` and `Retry-After`."),
            _("The `x-l2b-*` headers, degraded results and status 907."),
            _("`Idempotency-Key` on calls that commit money or inventory."),
            _("`GET /v1/usage`, `GET /v1/schema` and the `l2b.state_changed` webhook."),
        ],
    ),
]
