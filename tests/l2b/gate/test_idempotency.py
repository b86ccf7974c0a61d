import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.urls import reverse

from l2b.gate import claims
from l2b.models import Booking, BookingAttempt
from ratelimits.core import config_cache
from ratelimits.issuing import rotate_key
from ratelimits.models.idempotency import IdempotencyRecord, IdempotencyRecordQuerySet
from tests.support.api import Api, configure, l2b_headers, set_limits, set_rule
from tests.support.faults import postgres_stopped, rows_refused
from tests.support.site import free_port
from tests.support.spying import count_calls
from tests.support.upstream import HANG_UP, Reply

ORDER = {"sessionId": "VJ-session", "passengers": ["Ada"]}
UNKNOWN_OUTCOMES = "admin:l2b_ratelimits_idempotencyrecord_changelist"


def send(api, key="key-1", path="/order.do", body=ORDER, **headers):
    return api.post(path, body, headers={"Idempotency-Key": key} | headers)


def offers(api, key="key-1", **body):
    return send(api, key, "/getOffers.do", {"outboundSegments": [{"carrier": "VJ"}]} | body)


def code(response):
    return response.status_code, response.json()["code"]


def set_route(path, settings):
    configure(f'[[route]]\nmethod = "POST"\npath = "{path}"\n{settings}')


def set_upstream(settings):
    configure(f'[[upstream]]\nname = "supplier"\n{settings}')


def test_a_retry_gets_the_original_response(api, upstream):
    upstream.reply = Reply(b"\xff\0 made", 201, [("X-Order", "7"), ("Set-Cookie", "a=b")])
    first, retry = send(api), send(api)
    assert (retry.status_code, retry.content, retry["X-Order"]) == (201, b"\xff\0 made", "7")
    assert (first.get("Idempotent-Replayed"), retry["Idempotent-Replayed"]) == (None, "true")
    assert (retry.get("Set-Cookie"), retry.get("Content-Type"), len(upstream.received)) == (None, None, 1)


def test_key_order_spacing_compression_and_quotes_do_not_make_a_new_request(api, upstream):
    first = send(api, **{"Accept-Encoding": "gzip"})
    respelled = gzip.compress(b'{ "passengers":["Ada"],\n"sessionId":"VJ-session"}')
    retry = send(api, '"key-1"', body=respelled, **{"Content-Encoding": "gzip"})
    assert (retry.json(), len(upstream.received)) == (json.loads(gzip.decompress(first.content)), 1)


@pytest.mark.parametrize(
    "other",
    [{"body": ORDER | {"passengers": ["Bo"]}}, {"path": "/order.do?a=1"}, {"path": "/pay.do"}],
    ids=str,
)
def test_the_same_key_with_another_request_is_409(api, upstream, other):
    send(api)
    assert (code(send(api, **other)), len(upstream.received)) == ((409, "idempotency_key_reused"), 1)


def test_bodies_that_differ_in_the_last_digit_of_a_long_number_are_different(api):
    number = 2027031012000000000000001
    send(api, body={"sessionId": "VJ", "orderNo": number})
    respelled = gzip.compress(b'{"orderNo":%d,"sessionId":"VJ"}' % number)
    assert send(api, body=respelled, **{"Content-Encoding": "gzip"})["Idempotent-Replayed"] == "true"
    assert code(send(api, body={"sessionId": "VJ", "orderNo": number + 1})) == (409, "idempotency_key_reused")


@pytest.mark.parametrize(
    ("key", "error"),
    [("", "required"), ("  ", "required"), ('""', "invalid"), ("k" * 129, "invalid"), ("a\0", "invalid")],
)
def test_a_missing_or_invalid_key_is_400_and_spends_nothing(api, upstream, key, error):
    set_route("/getOffers.do", 'idempotency = "required"')
    assert code(offers(api, key)) == (400, f"idempotency_key_{error}")
    assert (upstream.received, api.usage()["quota"]["used"]) == ([], 0)
    assert offers(api, "k" * 128).status_code == 200


def test_a_route_that_is_off_ignores_the_key_and_an_optional_one_needs_none(api, upstream):
    for _ in range(2):
        offers(api)
        api.order()
    assert (len(upstream.received), IdempotencyRecord.objects.count()) == (4, 0)


@pytest.mark.parametrize("status", [402, 500, 503])
def test_an_error_from_the_handler_is_replayed(api, upstream, status):
    upstream.reply = Reply({"status": 1}, status)
    send(api)
    assert (send(api).status_code, len(upstream.received)) == (status, 1)


def test_a_replay_spends_quota_but_no_search_and_is_not_in_n(api, clock):
    set_route("/getOffers.do", 'idempotency = "optional"\nsearch = true')
    for _ in range(3):
        offers(api)
    assert offers(api, adults=2).status_code == 409
    clock.evaluate()
    usage = api.usage()
    assert (usage["quota"]["used"], usage["searches"]["used"]) == (4, 1)
    assert api.dimension(action="GET_OFFERS")["requests"] == 1


def test_a_replayed_payment_notes_no_attempt(api, upstream):
    upstream.reply = Reply(b"", 500)
    for _ in range(3):
        send(api, path="/pay.do", body={"orderNo": "VJ-1"})
    assert (BookingAttempt.objects.count(), Booking.objects.count()) == (1, 0)


def test_a_replay_finds_its_carrier_in_the_stored_response(api, redis):
    send(api)
    redis.flushall()
    assert send(api)["x-l2b-state"] == "NORMAL"


def test_refusals_failures_and_replays_all_carry_the_limit_and_ratio_headers(api, upstream, clock):
    set_route("/getOffers.do", 'idempotency = "optional"')
    offers(api)
    clock.evaluate()
    set_limits(burst=3, rate_per_second=1)
    upstream.reply = HANG_UP
    responses = [offers(api), offers(api, adults=2), offers(api, "key-2"), offers(api, "key-3")]
    assert [response.status_code for response in responses] == [200, 409, 502, 429]
    for response in responses:
        assert l2b_headers(response) == ("NORMAL", "0.5", "200", "1440")
        assert {"ratelimit", "ratelimit-policy"} <= set(response.headers)


def test_control_neither_hides_a_replay_nor_uses_up_a_key(api, upstream, clock):
    set_route("/verify.do", 'idempotency = "optional"')
    set_rule(limit=0.1)
    verify = {"path": "/verify.do", "body": {"routingIdentifier": "VJ-1"}}
    first = send(api, **verify)
    clock.evaluate(4)
    replay = send(api, **verify)
    assert (replay.content, replay["x-l2b-state"]) == (first.content, "WARNING")
    assert send(api, "key-2", **verify).json()["status"] == 907
    set_rule(mode="observe")
    assert (send(api, "key-2", **verify).json()["status"], len(upstream.received)) == (0, 2)


def test_ten_parallel_orders_with_one_key_make_one(api, upstream):
    others_answered = threading.Semaphore(0)

    def slowly(received):
        assert all(others_answered.acquire(timeout=30) for _ in range(9))
        return upstream.atlas(received)

    def order(_):
        try:
            return send(Api(api.secret))
        finally:
            others_answered.release()
            connection.close()

    upstream.reply = slowly
    with ThreadPoolExecutor(10) as pool:
        responses = sorted(pool.map(order, range(10)), key=lambda response: response.status_code)
    assert [code(response) for response in responses[1:]] == [(409, "idempotency_in_progress")] * 9
    assert (responses[1]["Retry-After"], len(upstream.received)) == ("1", 1)
    assert send(api).content == responses[0].content


def test_our_own_429_leaves_the_key_free(api, upstream, clock):
    set_route("/order.do", "metered = true")
    set_limits(burst=1, rate_per_second=1)
    api.offers()
    assert send(api).status_code == 429
    clock.advance(1)
    assert (send(api).status_code, upstream.calls("/order.do")) == (200, 1)


def test_a_refused_connection_leaves_the_key_free(api, upstream):
    set_upstream(f'live_url = "http://127.0.0.1:{free_port()}"')
    assert send(api).status_code == 502
    set_upstream(f'live_url = "{upstream.url}"')
    assert (send(api).status_code, len(upstream.received)) == (200, 1)


@pytest.mark.parametrize("failure", ["hang-up", "timeout"])
def test_a_call_that_may_have_arrived_is_never_sent_again(api, upstream, clock, failure):
    upstream.reply = HANG_UP
    if failure == "timeout":
        set_upstream("timeout_seconds = 0.3")
        upstream.reply = upstream.never_answer
    assert send(api).status_code == (504 if failure == "timeout" else 502)
    upstream.reply = None
    for wait in (0, timedelta(days=400)):
        clock.advance(wait)
        assert code(send(api)) == (409, "idempotency_outcome_unknown")
    assert (len(upstream.received), IdempotencyRecord.objects.expired().count()) == (1, 0)


def test_a_crash_while_forwarding_is_an_unknown_outcome(api, monkeypatch):
    monkeypatch.setattr("l2b.gateway.forwarding._read", lambda *arguments: 1 / 0)
    api.http.raise_request_exception = False
    crashed = send(api)
    assert (crashed.status_code, "RateLimit" in crashed) == (500, True)
    assert code(send(api)) == (409, "idempotency_outcome_unknown")


def test_a_key_is_free_again_after_72_hours(api, upstream, clock):
    send(api)
    clock.advance(timedelta(hours=72, seconds=-1))
    assert (send(api)["Idempotent-Replayed"], IdempotencyRecord.objects.expired().count()) == ("true", 0)
    clock.advance(1)
    assert IdempotencyRecord.objects.expired().count() == 1
    assert (send(api, body=ORDER | {"new": 1}).status_code, len(upstream.received)) == (200, 2)


def test_a_key_belongs_to_one_client_and_environment_and_outlives_rotation(api, upstream):
    set_upstream(f'sandbox_url = "{upstream.url}"\nsandbox_headers = {{ x-mode = "test" }}')
    configure('[[client]]\ncode = "BETA"\nname = "Beta"\nlive_approved = true\nlive = { plan = "standard" }')
    callers = [api, Api.for_client("BETA"), Api.for_client("ACME", "sandbox")]
    assert [send(caller).json()["serial"] for caller in callers] == [1, 2, 3]
    rotated = Api(rotate_key(api.key, timedelta(0)).secret)
    assert [send(caller).json()["serial"] for caller in (rotated, Api.for_client("ACME"))] == [1, 1]


def test_a_retry_is_replayed_after_secret_key_is_rotated(api, settings):
    first = send(api)
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a-new-secret", [settings.SECRET_KEY]
    assert send(api).content == first.content


def test_postgres_holds_neither_the_request_nor_a_readable_response(api):
    send(api)
    with connection.cursor() as cursor:
        table = IdempotencyRecord._meta.db_table
        cursor.execute(f"SELECT record::text || encode(body, 'escape') FROM {table} record")
        (row,) = cursor.fetchone()
    assert "POST /order.do" in row
    assert not any(text in row for text in ("Ada", "VJ-order", "application/json"))


def test_an_idempotent_call_costs_three_statements(api, monkeypatch):
    statements = count_calls(monkeypatch, CursorWrapper, "execute")
    send(api)
    assert [sql.split()[0] for _, sql, *_ in statements if "idempotency" in sql] == [
        "INSERT",
        "SELECT",
        "UPDATE",
    ]


def test_without_postgres_only_calls_that_use_a_key_get_503(api, upstream, private_servers):
    with postgres_stopped(private_servers):
        assert code(send(api)) == (503, "service_unavailable")
        assert (api.order().status_code, offers(api).status_code) == (200, 200)
    assert (send(api).get("Idempotent-Replayed"), upstream.calls("/order.do")) == (None, 2)


def test_a_response_that_postgres_cannot_take_is_delivered_and_stored_later(api, upstream):
    with rows_refused(IdempotencyRecord, "disk_full", only_if="NEW.status = 200"):
        first = send(api)
        claims.waiting.flush()
    assert (first.json()["status"], code(send(api))) == (0, (409, "idempotency_in_progress"))
    config_cache.poll()
    claims.waiting.flush()
    assert (send(api).content, len(upstream.received)) == (first.content, 1)


def test_any_other_failure_to_store_still_delivers_the_response(api, clock, monkeypatch):
    monkeypatch.setattr(IdempotencyRecordQuerySet, "answer", lambda *arguments: 1 / 0)
    assert send(api).json()["status"] == 0
    clock.advance(159)
    assert code(send(api)) == (409, "idempotency_in_progress")
    clock.advance(1)
    assert code(send(api)) == (409, "idempotency_outcome_unknown")


@pytest.fixture
def unknown(api, upstream):
    send(api, "answered")
    upstream.reply = HANG_UP
    send(api)
    upstream.reply = None
    return IdempotencyRecord.objects.outcome_unknown().get()


def act(client, action, *records):
    chosen = {"action": action, "_selected_action": [record.pk for record in records]}
    return client.post(reverse(UNKNOWN_OUTCOMES), chosen)


def test_ops_free_an_unknown_key_but_never_an_answered_one(api, unknown, admin_client):
    act(admin_client, "free", *IdempotencyRecord.objects.all())
    assert [send(api, key).get("Idempotent-Replayed") for key in ("key-1", "answered")] == [None, "true"]
    assert LogEntry.objects.get().object_repr == "key-1"


def test_ops_store_the_real_response(api, upstream, unknown, admin_client):
    page = act(admin_client, "store_response", unknown).url
    real = {"http_status": 201, "content_type": "application/json"}
    assert "This is not JSON" in admin_client.post(page, real | {"response_body": "{"}).text
    assert "Resolved." in admin_client.post(page, real | {"response_body": '{"a": "é"}'}, follow=True).text
    retry = send(api)
    assert (retry.status_code, retry.json(), len(upstream.received)) == (201, {"a": "é"}, 2)


def test_resolving_a_payment_settles_its_own_booking_attempt(api, upstream, clock, admin_client):
    upstream.reply = HANG_UP
    for name in ("paid", "unsure", "freed", "untouched"):
        send(api, name, "/pay.do", {"orderNo": name})
        clock.advance(1)
    records = {record.key: record for record in IdempotencyRecord.objects.all()}

    def store(name, **form):
        real = {"http_status": 200, "content_type": "application/json", "response_body": "{}"}
        page = act(admin_client, "store_response", records[name]).url
        return admin_client.post(page, real | form, follow=True).text

    assert "has a 2xx status" in store("paid", was_paid="on", http_status=402)
    assert "Its booking is recorded." in store("paid", was_paid="on")
    store("unsure")
    act(admin_client, "free", records["freed"])
    assert Booking.objects.values_list("reference", "booked_at").get() == ("paid", records["paid"].started_at)
    assert set(BookingAttempt.objects.values_list("reference", flat=True)) == {"unsure", "untouched"}


def test_staff_who_may_only_look_resolve_nothing(unknown, client, django_user_model):
    user = django_user_model.objects.create(username="support", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="view_idempotencyrecord"))
    client.force_login(user)
    page = reverse("admin:l2b_ratelimits_idempotencyrecord_change", args=[unknown.pk])
    act(client, "free", unknown)
    assert (client.get(page).status_code, client.post(page, {"http_status": 200}).status_code) == (200, 403)
    assert IdempotencyRecord.objects.outcome_unknown().count() == 1
