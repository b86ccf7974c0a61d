import csv
import io
from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from openpyxl import load_workbook
from playwright.sync_api import expect

from l2b.bookings import ledger
from l2b.models import Booking, Carrier, Rule
from l2b.models.audit import AuditEntry
from ratelimits.models import Account, ApiKey
from ratelimits.models.keys import digest_of
from tests.l2b.test_admin import url
from tests.support.browser import browser, live_url, page  # noqa: F401

AWKWARD = [
    "=1+1",
    "+1",
    "-1",
    "@SUM(A1)",
    "'=1",
    "''+1",
    "'tis",
    "#N/A",
    '航空 "a", b;\r\nc',
    "007",
    '="007"',
    "'007",
    "''007",
    "12.0",
    "'12.0",
    "NULL",
    "1.2E+11",
    "a\x01_x0041_",
]
EXTENSIONS = pytest.mark.parametrize("extension", ["csv", "xlsx"])


@pytest.fixture
def export(admin_client):
    return lambda model, extension, **filters: admin_client.get(
        url(model, "export", extension), filters
    ).getvalue()


@EXTENSIONS
def test_exported_text_is_never_a_formula_and_imports_back_unchanged(load, export, extension):
    Carrier.objects.bulk_create(Carrier(code=f"0{n}", name=name) for n, name in enumerate(AWKWARD))
    content = export(Carrier, extension)
    if extension == "csv":
        cells = [
            cell for row in csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")) for cell in row
        ]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    else:
        assert {cell.data_type for row in load_workbook(io.BytesIO(content)).active for cell in row} <= {
            "s",
            "n",
        }
    assert load("carriers", content) == f"Imported: 0 new, 0 changed, {len(AWKWARD) + 2} unchanged.\n"


@EXTENSIONS
def test_rules_and_bookings_come_back_from_their_export(load, export, extension):
    at, account = datetime(2027, 3, 4, 5, 6, 7, 890123, UTC), Account.objects.get(environment="sandbox")
    ledger.record(ledger.Entry(account.pk, text, "VJ" * (n % 2), at) for n, text in enumerate(AWKWARD))
    Rule.objects.update(recover_percent=0.5)
    ledger.void(Booking.objects.filter(reference="007"))
    ledger.cancel(Booking.objects.filter(reference="+1"), at)
    for kind, model in ("rules", Rule), ("bookings", Booking):
        rows = model.objects.values_list(
            *(field.name for field in model._meta.fields if not field.primary_key)
        )
        before, content = set(rows.all()), export(model, extension)
        model.objects.all().delete()
        load(kind, content)
        assert set(rows.all()) == before


@EXTENSIONS
@pytest.mark.parametrize("actions", [[], ["SEARCH"], ["SEARCH", "GET_SEAT"]])
def test_a_contract_comes_back_from_its_export(load, export, extension, actions):
    Carrier.objects.create(
        code="ZZ",
        contract_limit="1500.5",
        contract_base_orders=12,
        contract_period="month",
        contract_days=7,
        contract_actions=actions,
        contract_price="0.00125",
        contract_currency="EUR",
        contract_mode="enforce",
    )
    before, content = list(Carrier.objects.values()), export(Carrier, extension)
    Carrier.objects.update(
        contract_limit=None,
        contract_base_orders=0,
        contract_period="rolling",
        contract_days=30,
        contract_actions=["VERIFY"],
        contract_price=None,
        contract_currency="USD",
        contract_mode="observe",
    )
    load("carriers", content)
    assert list(Carrier.objects.values()) == before


def test_an_export_follows_the_lists_search(configured, export):
    assert [line[:2] for line in export(Carrier, "csv", q="cebu").splitlines()[1:]] == [b"5J"]


def test_only_the_file_that_was_previewed_is_imported(admin_client):
    def send(content, **fields):
        return admin_client.post(
            url(Carrier, "import"), {"file": SimpleUploadedFile("a.csv", content)} | fields
        )

    confirmation = {"import": "", "confirm": send(b"code\nNO").context["fingerprint"]}
    assert "+ carrier ON" in send(b"code\nON", **confirmation).text
    assert not Carrier.objects.exists()
    assert send(b"code\nNO", **confirmation).status_code == 302
    assert AuditEntry.objects.values_list("who", "through", "subject").last() == (
        "admin",
        "admin import",
        "NO",
    )


def test_ops_fix_a_file_preview_it_and_import_it(configured, admin_client, page, live_url):  # noqa: F811
    def preview(content):
        page.set_input_files("[name=file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": content})
        page.get_by_role("button", name="Preview").click()

    page.context.add_cookies(
        [{"name": "sessionid", "value": admin_client.session.session_key, "url": live_url}]
    )
    page.goto(live_url + url(Rule, "changelist"))
    page.get_by_role("link", name="Import").click()
    preview(b"carrier,action,limit\n<b>,VERIFY,70")
    expect(page.locator("#preview")).to_contain_text("row 2: carrier: There is no carrier “<b>”")
    preview(b"carrier,action,limit\nVJ,VERIFY,70")
    expect(page.locator("#preview")).to_contain_text("limit 80 -> 70")
    assert Rule.objects.get(action="VERIFY").limit == 80
    page.get_by_role("button", name="Import").click()
    expect(page.locator(".messagelist")).to_contain_text("Imported: 0 new, 1 changed")
    assert Rule.objects.get(action="VERIFY").limit == 70


def test_ops_are_asked_for_the_order_of_short_dates_and_can_give_it(configured, admin_client):
    def send(**fields):
        upload = SimpleUploadedFile("a.csv", b'client,reference,carrier,booked_at\nACME,="007",VJ,25-12-03')
        return admin_client.post(url(Booking, "import"), {"file": upload} | fields)

    assert "may be day first (2003-12-25) or year first (2025-12-03)" in send().text
    confirmation = {"import": "", "confirm": send(dates="ymd").context["fingerprint"]}
    assert "25 Dec 2003" in send(dates="dmy", **confirmation).text
    for _ in range(2):
        assert send(dates="ymd", **confirmation).status_code == 302
    assert Booking.objects.values_list("reference", "booked_at").get() == (
        "007",
        datetime(2025, 12, 3, tzinfo=UTC),
    )


def test_keys_are_imported_but_never_shown_or_exported(configured, admin_client):
    def send(**fields):
        upload = SimpleUploadedFile("a.csv", b"client,environment,secret\nACME,live,their-old-secret")
        return admin_client.post(url(ApiKey, "import"), {"file": upload} | fields)

    listed = admin_client.get(url(ApiKey, "changelist")).text
    assert (url(ApiKey, "import") in listed, "Export" in listed) == (True, False)
    preview = send()
    assert ("1 new" in preview.text, "their-old-secret" in preview.text) == (True, False)
    assert not ApiKey.objects.exists()
    send(**{"import": "", "confirm": preview.context["fingerprint"]})
    assert ApiKey.objects.get().digest == digest_of("their-old-secret")


@pytest.mark.parametrize(("search", "found"), [("ab 1", ["AB 1"]), ("AB", []), ("acm", ["AB 1", "cd"])])
def test_bookings_are_found_by_a_whole_reference_or_by_client(configured, export, search, found):
    account, at = Account.objects.get(environment="live"), datetime(2027, 1, 1, tzinfo=UTC)
    ledger.record(ledger.Entry(account.pk, reference, "VJ", at) for reference in ("AB 1", "cd"))
    rows = csv.DictReader(io.StringIO(export(Booking, "csv", q=search).decode()))
    assert sorted(row["reference"] for row in rows) == found
