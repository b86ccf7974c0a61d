import pytest
from django.core.management import CommandError
from django.db import connection

from l2b.gateway.models import Route, Upstream
from l2b.models import Carrier, Rule
from ratelimits.models import Account, Client, Plan
from tests.support.api import EXAMPLE, l2b


@pytest.fixture
def apply(tmp_path):
    def apply(text, *options):
        path = tmp_path / "l2b.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return l2b("apply", path, *options)

    return apply


def test_the_example_applies_once():
    printed = l2b("apply", EXAMPLE)
    assert "+ rule live VJ VERIFY\n" in printed
    assert (Route.objects.count(), Account.objects.count()) == (5, 2)
    assert l2b("apply", EXAMPLE) == "No changes.\n"


def test_a_dry_run_changes_nothing():
    assert "+ carrier VJ" in l2b("apply", EXAMPLE, "--dry-run")
    assert not Carrier.objects.exists()


def test_omitted_fields_keep_their_values_and_differences_are_printed(configured, apply):
    printed = apply('[[rule]]\ncarrier = " vj "\naction = "verify"\nlimit = 62.5')
    assert "~ rule live VJ VERIFY: limit 80 -> 62.5\n" in printed
    assert "? carrier 5J is stored but not in the file\n" in printed
    assert Rule.objects.values_list("limit", "mode").get(action="VERIFY") == (62.5, "enforce")


def test_pruning_spares_clients_and_the_sandbox_plan(configured, apply):
    assert "- route POST /pay.do" in apply('[[plan]]\nname = "standard"', "--prune")
    assert (Route.objects.count(), Rule.objects.count(), Client.objects.count(), Plan.objects.count()) == (
        0,
        0,
        1,
        2,
    )


def test_pruning_what_is_in_use_changes_nothing(configured, apply):
    with pytest.raises(CommandError, match=r"remove a plan that ACME \(live\) still uses"):
        apply('[[carrier]]\ncode = "VJ"', "--prune")
    assert Route.objects.count() == 5


def test_an_empty_file_prunes_nothing(configured, apply):
    with pytest.raises(CommandError, match="The file is empty"):
        apply("# nothing", "--prune")


def test_secrets_come_from_the_environment_and_are_neither_printed_nor_stored_plain(
    configured, apply, monkeypatch
):
    monkeypatch.setenv("TOKEN", "s3cr3t")
    printed = apply("""
        [[upstream]]
        name = "supplier"
        live_headers = { x-token = "env:TOKEN" }
        [[channel]]
        kind = "dingtalk"
        target = "https://oapi.dingtalk.com/robot/send?access_token=s3cr3t"
    """)
    assert Upstream.objects.get().live_headers == {"x-token": "s3cr3t"}
    with connection.cursor() as cursor:
        cursor.execute("SELECT u::text, c::text FROM l2b_gateway_upstream u, l2b_webhooks_channel c")
        assert "s3cr3t" not in printed + str(cursor.fetchone())


def test_a_file_saved_on_windows_reads_the_same(apply):
    apply(b"\xef\xbb\xbf" + EXAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert l2b("apply", EXAMPLE) == "No changes.\n"


ROUTE = '[[route]]\nmethod = "POST"\nupstream = "supplier"\n'
RULE = "[[rule]]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule]", "not valid TOML"),
        ("[[rules]]", "There is no section “rules”. Did you mean “rule”?"),
        ("[rule]", "Start each rule with [[rule]]"),
        (RULE + "limt = 3", "limt: There is no such setting. Did you mean “limit”?"),
        (RULE + 'action = "ORDER"\nbase_orders = 1', "rule 1 (ORDER): limit: It is required."),
        (RULE + "limit = 0", "limit: Ensure this value is greater than or equal to 0.01."),
        (RULE + "limit = true", "limit: Write a number."),
        (RULE + "base_orders = 1.5", "base_orders: “1.5” value must be an integer."),
        (RULE + "window_hours = 5", "window_hours: Value 5 is not a valid choice."),
        (RULE + "recover_percent = 85", "recover_percent: It must be below warn_percent"),
        (RULE + "release_percent = 101", "release_percent: It must be from recover_percent"),
        (RULE + 'mode = "on"', "mode: “on” is not one of shadow, observe, enforce."),
        (RULE + 'carrier = "XX"', "rule 1 (XX): carrier: There is no carrier “XX”."),
        (RULE + RULE, "It repeats rule 1"),
        (
            ROUTE + 'path = "/a"\nsuccess = "a =="',
            "route 1 (POST /a): success: Position 5, at its end: this is not JMESPath",
        ),
        (
            ROUTE + 'path = "/a"\nsuccess = "nope(a)"',
            "success: Position 1, at “nope(a)”: JMESPath has no function “nope”.",
        ),
        (ROUTE + 'path = "/admin/x"', "path: L2B serves this path itself."),
        (ROUTE + 'path = "/a/{b}c"', "path: “{b}c” must be plain text"),
        ('[[route]]\nmethod = "GET"\npath = "/a"', "upstream: It is required."),
        ('[[upstream]]\nname = "b"\nlive_url = "http://b:1"', "upstream 1 (b): identity: It is required."),
        ('[[upstream]]\nname = "supplier"\nlive_headers = { a = "env:NOPE" }', "NOPE is not set"),
        ('[[client]]\ncode = "B"\nlive = {}', "client 1 (B), live: plan: It is required."),
        ('[[client]]\ncode = "B"\nsandbox = { allowed_ips = ["x"] }', "“x” is not an address"),
        ("[[carrier]]\ncode = 99", "code: Write text, in quotes."),
        ('[[channel]]\nkind = "email"\ntarget = "x"', "target: Enter a valid email address."),
    ],
)
def test_a_wrong_file_names_the_entry_and_the_field_and_changes_nothing(configured, apply, text, message):
    with pytest.raises(CommandError) as raised:
        apply(f'[[plan]]\nname = "standard"\nburst = 1\n{text}')
    assert message in str(raised.value)
    assert Plan.objects.get(name="standard").burst == 100
