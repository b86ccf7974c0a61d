"""An upstream's own settings: its errors' shape, the carriers that it reports, and its certificates."""

import ssl
from datetime import timedelta

import pytest
from django.utils import timezone

from l2b import overrides
from l2b.counting import new_carriers, unrecognised
from l2b.evaluation import actions
from l2b.gate import carriers
from l2b.gateway import models
from l2b.models import Carrier
from l2b.transfer.config import InvalidConfiguration
from ratelimits.core import config_cache
from tests.support.api import Api, add_routes, configure, l2b, l2b_headers, ledger, set_limits
from tests.support.certificates import Certificate
from tests.support.upstream import Reply, Upstream


class TestErrorTemplates:
    def test_a_refusal_takes_its_shape_and_keeps_its_headers(self, api):
        add_routes(
            error_template='{"why": "{{ code }}", "wait": {{ retry_after }}, "id": "{{ request_id }}"}'
        )
        set_limits(rate_per_second=0.0005, burst=1)
        _, refused = api.search(), api.search()
        assert refused.json() == {"why": "api_rate_limited", "wait": 2000, "id": refused["X-Request-Id"]}
        assert (refused.status_code, refused["Retry-After"], refused["Content-Type"]) == (
            429,
            "2000",
            "application/json",
        )

    def test_what_the_partner_wrote_stays_text(self, configured):
        add_routes(error_template='{"echo": "{% find "body.echo" %}"}')
        echo = '", "a": "\\\n\u2028{{ code }}'
        assert Api("wrong").search(echo=echo).json() == {"echo": echo}

    def test_the_upstream_s_own_errors_pass_as_they_are(self, api, upstream):
        add_routes(error_template="{}")
        upstream.reply = Reply({"its": "own"}, 429)
        assert api.search().json() == {"its": "own"}

    @pytest.mark.parametrize(
        ("template", "problem"),
        [
            ('{\n"a": {% iff %}}', "Line 2: Invalid block tag"),
            ('{"a": {{ message }}}', "It must give JSON or XML"),
            ("<a>{% if soap %}<b>{% endif %}</a>", "It must give JSON or XML"),
            ('{"a": "{{ mesage }}"}', "The variables are code"),
            ('<a>{% find "//a[" %}</a>', "Position 5"),
            ('{% include "admin/base.html" %}', "admin/base.html"),
            ('{"a": "{% find status %}"}', "Line 1"),
            ('{"a": "{{ status|divisibleby:0 }}"}', "Line 1"),
        ],
    )
    def test_a_wrong_one_is_refused_when_it_is_saved(self, configured, template, problem):
        with pytest.raises(InvalidConfiguration, match=problem):
            add_routes(error_template=template)


class TestCarriers:
    def table(self):
        new_carriers.reported.flush()
        unrecognised.unknown_carriers.flush()
        return sorted(Carrier.objects.values_list("code", flat=True))

    def test_one_that_the_upstream_reports_joins_the_table_and_counts_at_once(self, api, clock):
        assert l2b_headers(api.verify("zz-1"))[0] == "NORMAL"
        assert self.table() == ["5J", "VJ", "ZZ"]
        clock.evaluate()
        assert api.dimension("ZZ")["requests"] == 1

    def test_one_that_only_a_partner_names_does_not_until_ops_add_it(self, api, upstream):
        api.offers("ZZ")
        api.verify("YY-1", fail=1)
        api.verify("?!-1")
        add_routes(sandbox_url=f"{upstream.url}/test")
        upstream.reply = Reply({"status": 0, "routing": {"fromSegments": [{"carrier": "XX"}]}})
        Api.for_client("ACME", "sandbox").verify()
        assert (self.table(), set(unrecognised.carriers_still_unknown())) == (
            ["5J", "VJ"],
            {"ZZ", "YY", "?!", "XX"},
        )
        configure('carrier = [{ code = "ZZ" }]')
        assert "ZZ" not in unrecognised.carriers_still_unknown()

    def test_the_table_is_bounded(self, api, monkeypatch):
        for module in (carriers, new_carriers):
            monkeypatch.setattr(module, "MOST_CARRIERS", 3)
        api.verify("XX-1")
        api.verify("YY-1")
        assert self.table() == ["5J", "VJ", "XX"]

    def test_where_that_is_off_a_booking_still_keeps_the_code(self, api):
        add_routes(learns_carriers=False)
        assert l2b_headers(api.verify("ZZ-1"))[0] is None
        api.pay("ZZ-order")
        assert (self.table(), ledger()) == (["5J", "VJ"], [("ZZ-order", "ZZ", True)])


class TestActions:
    @pytest.mark.parametrize("setting", ["order", "booking", "cancellation"])
    def test_one_that_orders_pays_or_cancels_is_never_controlled(self, api, upstream, setting):
        upstream.reply = Reply()
        route = {"carrier": "body.carrier"}
        add_routes(
            route | {"path": "/a", "action": "SELL", setting: "body.id"},
            route | {"path": "/b", "action": "LOOK"},
        )
        for action in ("SELL", "LOOK"):
            overrides.force_state(
                api.account, "VJ", action, "CONTROL", timezone.now() + timedelta(hours=1), "A test"
            )
        config_cache.poll()
        states = [l2b_headers(api.post(path, {"carrier": "VJ", "id": 1}))[0] for path in ("/a", "/b")]
        assert states == ["WARNING", "REJECTED"]
        assert [actions.is_never_controlled(action) for action in ("SELL", "LOOK")] == [True, False]

    def test_a_rule_s_mistyped_action_is_refused_and_a_new_one_is_noted(self, configured):
        with pytest.raises(InvalidConfiguration, match="Did you mean VERIFY"):
            configure('rule = [{ action = "verfy", limit = 1, base_orders = 1 }]')
        changes = configure('rule = [{ action = "HOTEL_CHECK_RATE_AND_POLICY", limit = 1, base_orders = 1 }]')
        assert "No route has the action HOTEL_CHECK_RATE_AND_POLICY yet" in changes.effects[0]

    def test_the_admin_offers_the_site_s_own(self, configured, admin_client):
        add_routes({"path": "/a", "action": "LOOK"})
        for page in ("rule", "override"):
            assert '<option value="LOOK">' in admin_client.get(f"/admin/l2b/{page}/add/").text


class TestCertificates:
    @pytest.fixture
    def api(self, configured):
        """On the real clock, which is the one that OpenSSL reads."""
        return Api.for_client("ACME")

    @pytest.fixture
    def pems(self, configured, tmp_path):
        """The settings for an upstream under its own authority that asks for L2B's certificate."""
        its, ours = Certificate(tmp_path), Certificate(tmp_path)
        context, server = its.server_context(), Upstream()
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(ours.path)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        with server:
            server.keeps_alive = True
            add_routes(live_url=server.url.replace("http", "https"))
            yield {
                "ca_certificate": its.path.read_text(),
                "client_certificate": ours.path.read_text() + ours.key_path.read_text(),
            }

    def test_it_is_reached_only_with_both(self, api, pems):
        statuses = []
        for lacking in ("", "ca_certificate", "client_certificate"):
            add_routes(**{name: "" if name == lacking else pem for name, pem in pems.items()})
            statuses.append(api.search().status_code)
        assert statuses == [200, 502, 502]

    def test_the_private_key_is_never_shown_and_saving_the_form_keeps_it(self, api, pems, admin_client):
        add_routes(**pems)
        stored = models.Upstream.objects.get()
        address, key = (
            f"/admin/l2b_gateway/upstream/{stored.pk}/change/",
            pems["client_certificate"].split()[-4],
        )
        pages = (admin_client.get(each).text for each in (address, "/admin/l2b/auditentry/"))
        assert not any(key in text for text in (*pages, l2b("export")))
        form = {
            name: getattr(stored, name)
            for name in ("name", "live_url", "identity", "timeout_seconds", "ca_certificate")
        }
        mistaken = admin_client.post(address, form | {"name": "", "client_certificate": "just typed"})
        assert ("just typed</textarea>" in mistaken.text, key in mistaken.text) == (True, False)
        form["ca_certificate"] = stored.ca_certificate.replace("\n", "\r\n")  # as a browser sends it
        for typed, kept in (("", stored.client_certificate), ("-", "")):
            assert admin_client.post(address, form | {"client_certificate": typed}).status_code == 302
            assert models.Upstream.objects.get().client_certificate == kept
        assert models.Upstream.objects.get().ca_certificate == stored.ca_certificate

    def test_a_wrong_one_is_refused(self, configured, pems):
        with pytest.raises(InvalidConfiguration, match="Give the certificate itself"):
            add_routes(ca_certificate="/etc/ssl/ca.pem")
        with pytest.raises(InvalidConfiguration, match="and then its own private key"):
            add_routes(client_certificate=pems["ca_certificate"])
