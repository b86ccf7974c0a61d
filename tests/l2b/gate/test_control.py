import gzip
import json
import time

import pytest

from l2b.counting import repeats
from l2b.models import Dimension, Rule, SlotCount, Snapshot
from l2b.reuse import results
from l2b.transfer import config
from ratelimits.core import config_cache
from tests.support.api import Api, configure, l2b_headers, set_rule
from tests.support.upstream import Reply

UNKNOWN = ("NORMAL", "unknown", "unknown", "unknown")


def drive_into_control(api, clock, token="VJ-1"):
    """Returns the last live answer to verifying the token."""
    api.verify("VJ-2")
    api.verify("VJ-2")
    clock.evaluate()
    response = api.verify(token)
    assert response["x-l2b-state"] == "WARNING"
    clock.evaluate(3)
    return response


@pytest.fixture
def last_live(api, clock):
    set_rule(limit=1)
    return drive_into_control(api, clock)


def test_numbers_are_unknown_until_the_first_evaluation(api):
    assert l2b_headers(api.offers()) == UNKNOWN


def test_a_call_without_a_known_carrier_or_an_action_has_no_headers(api):
    assert {
        l2b_headers(response) for response in (api.offers("ZZ"), api.offers(7), api.search(fail=1), api.pay())
    } == {(None,) * 4}


def test_a_repeat_is_answered_with_the_last_live_result(api, upstream, last_live):
    upstream.received.clear()
    response = api.post("/verify.do", '{"requestSource": "x", "routingIdentifier": "VJ-1"}')
    assert l2b_headers(response) == ("DEGRADED", "1.5", "1", "1440")
    assert (response.content, response["Age"], upstream.received) == (last_live.content, "900", [])


def test_anything_else_is_rejected_with_907(api, upstream, last_live):
    upstream.received.clear()
    response = api.verify("VJ-1", adults=2)
    assert (response.status_code, response["x-l2b-state"], response["Retry-After"]) == (
        200,
        "REJECTED",
        "300",
    )
    assert response.json() == {
        "code": "l2b_rejected",
        "status": 907,
        "msg": "Request rejected by L2B control because no degraded result is available.",
    }
    assert upstream.received == []


def test_controlled_calls_spend_quota_but_are_not_in_n(api, clock, last_live):
    api.verify("VJ-1")
    api.verify("VJ-2")
    clock.evaluate()
    assert SlotCount.objects.values_list("live", "degraded", "rejected").latest("slot") == (0, 1, 1)
    assert (api.dimension()["requests"], api.usage()["quota"]["used"]) == (3, 5)


def test_repeats_are_counted_as_waste_once_the_dimension_is_watched(api, last_live):
    for token in ("VJ-1", "VJ-1", "VJ-2"):
        api.verify(token)
    assert repeats.by_key(api.account.pk, "VJ", "VERIFY", time.time()) == {api.key.pk: (4, 2)}


def test_a_result_is_too_old_after_degraded_seconds(api, clock, last_live):
    clock.evaluate(3)
    assert api.verify()["x-l2b-state"] == "DEGRADED"
    clock.advance(1)
    assert api.verify()["x-l2b-state"] == "REJECTED"


def test_one_clients_result_never_answers_another(api, clock, last_live, monkeypatch):
    monkeypatch.setattr(results.kept, "sweep", lambda now: None)  # the clock will be put back
    configure('[[client]]\ncode = "BETA"\nlive_approved = true\nlive = { plan = "standard" }')
    beta = Api.for_client("BETA")
    beta.verify("VJ-1")
    drive_into_control(beta, clock, token="VJ-3")
    clock.advance(-600)
    assert (api.verify("VJ-1")["x-l2b-state"], beta.verify("VJ-1").json()["status"]) == ("DEGRADED", 907)


def test_a_gzipped_result_is_decoded_only_for_a_caller_who_needs_that(api, clock):
    set_rule(limit=1)
    api.http.defaults["HTTP_ACCEPT_ENCODING"] = "gzip"
    live = drive_into_control(api, clock)
    assert api.verify().content == live.content
    api.http.defaults["HTTP_ACCEPT_ENCODING"] = "br, gzip;q=0"
    assert api.verify().json() == json.loads(gzip.decompress(live.content))


def test_other_carriers_and_actions_carry_on(api, last_live):
    assert [
        response.json()["status"] for response in (api.verify("5J-1"), api.offers("VJ"), api.order())
    ] == [0] * 3


def test_an_order_in_control_goes_live_as_warning(api, clock, upstream):
    set_rule(action="ORDER", limit=1, base_orders=1, mode="enforce")
    api.order()
    clock.evaluate(4)
    response = api.order()
    assert (api.dimension(action="ORDER")["state"], response["x-l2b-state"]) == ("CONTROL", "WARNING")
    assert upstream.calls("/order.do") == 2


def test_on_miss_live_lets_only_new_requests_through(api, last_live):
    set_rule(on_miss="live")
    assert [api.verify("VJ-2")["x-l2b-state"] for _ in range(2)] == ["WARNING", "DEGRADED"]


def test_a_stale_decision_is_no_decision(api, clock, last_live):
    clock.advance(3 * 300 + 60)
    assert api.verify("VJ-2")["x-l2b-state"] == "REJECTED"
    clock.advance(1)
    assert l2b_headers(api.verify("VJ-2")) == UNKNOWN


def test_results_are_bounded_and_the_oldest_go_first(api, clock, settings):
    settings.L2B_MAX_DEGRADED_BYTES = 1000
    set_rule(limit=1, on_miss="live")
    drive_into_control(api, clock)
    for number in range(10, 20):
        api.verify(f"VJ-{number}")
        api.verify(f"VJ-{number}")
    assert [api.verify(token)["x-l2b-state"] for token in ("VJ-19", "VJ-10")] == ["DEGRADED", "WARNING"]


class TestChangingTheMode:
    def test_control_stops_at_once_and_saving_says_so(self, api, last_live):
        assert set_rule(mode="observe").effects == ["Control stops within 2 seconds for 1 dimension(s)."]
        assert api.verify("VJ-2")["x-l2b-state"] == "WARNING"

    def test_enforcing_again_warns_first(self, api, clock, last_live):
        set_rule(mode="observe")
        set_rule(mode="enforce")
        warned = Snapshot.objects.latest("window_end")
        assert (warned.previous_state, warned.state, warned.reason) == ("CONTROL", "WARNING", "rule_changed")
        assert api.verify("VJ-2")["x-l2b-state"] == "WARNING"
        assert [step.dimension.state for step in clock.evaluate(3)] == ["WARNING", "WARNING", "CONTROL"]

    def test_a_change_behind_l2bs_back_also_warns_first(self, api, clock, last_live):
        set_rule(mode="observe")
        Rule.objects.update(mode="enforce")
        config_cache.poll()
        assert api.verify("VJ-2")["x-l2b-state"] == "WARNING"
        assert clock.evaluate()[0].dimension.state == "WARNING"

    def test_removing_the_rule_ends_control(self, api, last_live):
        document = {"carrier": [{"code": "VJ"}]}
        Rule.objects.all().delete()
        config.apply(document)
        config_cache.poll()
        assert (l2b_headers(api.verify("VJ-2")), Dimension.objects.get().state) == (UNKNOWN, "NORMAL")


class TestFindingTheCarrier:
    def test_an_unknown_token_goes_live_once_and_is_then_remembered(self, api, last_live):
        assert [api.verify("VJ-new")["x-l2b-state"] for _ in range(2)] == ["WARNING", "DEGRADED"]

    def test_a_search_teaches_only_the_tokens_of_watched_carriers(self, api, upstream, last_live):
        vj, cebu = (routing["routingIdentifier"] for routing in api.search().json()["routings"])
        assert api.verify(vj)["x-l2b-state"] == "REJECTED"
        # With no answer to find it in, the carrier could come only from memory.
        upstream.reply = Reply({"status": 0})
        assert "x-l2b-state" not in api.verify(cebu)

    def test_a_token_outranks_the_carrier_that_the_request_claims(self, api, last_live):
        configure('[[route]]\nmethod = "POST"\npath = "/verify.do"\ncarrier = "body.carrier"')
        assert api.verify("VJ-2", carrier="5J")["x-l2b-state"] == "REJECTED"

    @pytest.mark.parametrize(
        ("body", "status"),
        [
            ({"routingIdentifier": " VJ-2 "}, 907),
            ({"RoutingIdentifier": "VJ-2"}, 907),
            ({"routingIdentifier": "", "ROUTINGIDENTIFIER": "VJ-2"}, 907),
            ({"routingIdentifier": "junk", "routingidentifier": "VJ-2"}, 901),
            ("", 901),
        ],
    )
    def test_respelling_a_token_does_not_hide_it(self, api, last_live, body, status):
        assert api.post("/verify.do?routingIdentifier=VJ-2", body).json()["status"] == status

    def test_a_nested_field_is_read_in_any_letter_case(self, api):
        assert "x-l2b-state" in api.post("/getOffers.do", {"OutboundSegments": [{"Carrier": "VJ"}]})

    def test_a_token_is_forgotten_after_token_seconds(self, api, clock, last_live):
        clock.advance(6 * 3600)
        clock.evaluate()
        assert api.verify("VJ-2")["x-l2b-state"] == "WARNING"

    def test_the_oldest_search_tokens_are_dropped_first(self, api, last_live, settings):
        settings.L2B_MAX_TOKENS = 2
        first, *_, last = (api.search().json()["routings"][0]["routingIdentifier"] for _ in range(3))
        assert [api.verify(token)["x-l2b-state"] for token in (last, first)] == ["REJECTED", "WARNING"]

    @pytest.mark.parametrize("code", ["NO", "ON", "3E", "0B", " vj "])
    def test_codes_stay_codes(self, api, clock, code):
        configure(f'[[carrier]]\ncode = "{code}"')
        api.offers(code)
        clock.evaluate()
        assert api.usage()["dimensions"][0]["carrier"] == code.strip().upper()
