import io
import sys
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext

from l2b.models import Booking, Carrier, Rule
from l2b.models.audit import AuditEntry
from ratelimits.mirrors import watcher
from ratelimits.models import ApiKey
from tests.l2b.transfer.conftest import workbook
from tests.support.api import Api

BOOKINGS = "client,environment,reference,carrier,booked_at\n"
GOOD = BOOKINGS + "ACME,live,A,VJ,2027-03-04\n"
CODES = ["NO", "ON", "3E", "0B", "NA", " vj "]


def booked_at():
    return list(Booking.objects.order_by("reference").values_list("booked_at", flat=True))


@pytest.mark.parametrize(
    "content", ["\n".join(["code", *CODES]), workbook(["code"], *zip(CODES))], ids=["csv", "xlsx"]
)
def test_codes_that_look_like_other_things_stay_codes(load, content):
    assert "Imported: 5 new, 0 changed, 1 unchanged." in load("carriers", content)
    assert {carrier.code for carrier in Carrier.objects.all()} == {"NO", "ON", "3E", "0B", "NA", "VJ", "5J"}


@pytest.mark.parametrize(
    "content",
    [
        "carrier,action,limit,warn_percent,mode\nVJ,VERIFY,1062.5,75,\n",
        '\ufeffsep=;\r\n"Our rules\r\n\r\nCarrier;ACTION; Limit ;Warn percent;\r\n'
        ";;\r\nvj;verify;1.062,50;75 %;\r\n",
        "warnPercent\tlimit\taction\tcarrier\r75.0\t1 062,5\tVERIFY\tVJ",
        workbook(
            ["Our rules"],
            [],
            [None, "Carrier", "Action", "Limit", "Warn percent"],
            [None, "VJ", "VERIFY", 1062.5, 0.75],
            prepare=lambda sheet: setattr(sheet["E4"], "number_format", "0%"),
        ),
    ],
    ids=["clean", "european", "tabs", "xlsx"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, content):
    assert "0 new, 1 changed" in load("rules", content)
    stored = Rule.objects.values_list("limit", "warn_percent", "mode").get(action="VERIFY")
    assert stored == (Decimal("1062.5"), 75, "enforce")


def test_an_extra_column_is_ignored_aloud_and_a_whole_number_may_be_grouped(load):
    printed = load("rules", "environment;client;carrier;action;base_orders;Remarks\n;;VJ;VERIFY;1.200;Agreed")
    assert "base_orders 2 -> 1200\nThe column “Remarks” is ignored." in printed


def test_dates_are_read_in_any_clear_spelling(load, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    spellings = [
        "2027-02-04T15:30:00Z",
        "2027-02-04 23:30+08:00",
        "2027/2/4 15:30",
        "04.02.2027 15:30:00",
        "4-Feb-27 3:30 pm",
        "Thu, 04 Feb 2027 16:30:00 +0100",
        "February 4th, 2027 at 3:30 PM UTC",
        "2027年2月4日 15:30",
        "1801755000",
        "46422.6458333333",
    ]
    load("bookings", BOOKINGS + "".join(f'acme,Live,{n},vj,"{text}"\n' for n, text in enumerate(spellings)))
    assert booked_at() == [datetime(2027, 2, 4, 15, 30, tzinfo=UTC)] * len(spellings)


@pytest.mark.parametrize(
    ("other", "options", "month"),
    [("25/01/2027", [], 2), ("1/25/27", [], 1), ("2027-01-25", ["--dates", "mdy"], 1)],
)
def test_another_row_or_an_option_settles_an_ambiguous_date(load, other, options, month):
    load("bookings", f"{BOOKINGS}ACME,live,A,,01/02/2027\nACME,live,B,,{other}", *options)
    assert booked_at()[0].month == month


def test_imported_bookings_count_once_and_at_once(api, load):
    api.usage()
    content = GOOD + "ACME,live,B,,2027-03-09\nACME,live,B,,2027-03-09\n"
    assert "Dry run: 2 new" in load("bookings", content, "--dry-run")
    assert not Booking.objects.exists()
    load("bookings", content)
    assert api.usage()["searches"]["bookings"] == 2
    assert "0 new, 1 completed, 1 already" in load(
        "bookings", BOOKINGS + "ACME,live,A,5J,2027-01-01\nACME,live,B,5J,2027-01-01"
    )
    assert sorted(Booking.objects.values_list("carrier", "booked_at__month")) == [("5J", 3), ("VJ", 3)]
    assert AuditEntry.objects.filter(action="imported", subject="file.csv").count() == 2


def test_a_long_file_takes_few_queries_and_shows_its_progress(load, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with CaptureQueriesContext(connection) as queries:
        load("bookings", BOOKINGS + "".join(f"ACME,live,{n},VJ,2027-03-04\n" for n in range(12_000)))
    assert Booking.objects.count() == 12_000
    assert len(queries) < 25
    assert capsys.readouterr().err.count("% read") == 13


def test_imported_keys_work_and_are_never_printed(load):
    content = "client,environment,secret\nACME,live,'=old-secret\n"
    printed = load("keys", content, "--dry-run")
    assert not ApiKey.objects.exists()
    printed += load("keys", content) + load("keys", content)
    watcher.poll()
    assert Api("'=old-secret").offers().status_code == 200
    assert "0 new, 1 already stored" in printed
    assert "old-secret" not in printed


def bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000_000)
    return file.getvalue()


RULES = ["carrier", "limit", "base_orders"], ["5J", 1, 1]
KEYS = "client,environment,secret\nACME,live,s3cr3t\n"
WRONG = [
    ("carriers", "", "None of the first 50 rows names the columns"),
    ("carriers", "code,nam\nXX,x", "row 1: There is no column “nam”. Did you mean “name”?"),
    ("rules", "airline,limit,base_orders\nVJ,1,1", "no column “airline”. Rename or remove it, or add"),
    ("rules", "carrier;limit;base_orders\n5J;1;2.000", "“2.000” can be read two ways. Write 2000 or 2."),
    ("carriers", "code,Code\nXX,YY", "“code” is there twice"),
    ("carriers", "code\nXX\n\nxx", "row 4: It repeats row 2."),
    ("carriers", "code,name\nXX,Air, Inc", "row 2: A value is in a column with no name"),
    ("carriers", 'code,name\nXX,"Air\nYY,b', "row 2: A quotation mark is not closed"),
    ("carriers", "code,name\nXX,Aé".encode("cp1252"), "not UTF-8"),
    ("carriers", "code\n" + "X" * 70_000, "Line 2 is over the limit"),
    ("carriers", b"PK\x03\x04", "not an xlsx workbook"),
    ("carriers", bomb(), "unpacks to 19 MB"),
    ("carriers", workbook(["code", "name"], ["XX", "#N/A"]), "row 2: The cell B2 holds the error #N/A"),
    ("rules", "carrier,limit,base_orders\n5J,1,1\nVJ,0,1", "row 3: limit: Ensure this value"),
    ("rules", "carrier;limit;base_orders\n5J;1,500;1", "row 2: limit: “1,500” can be read two ways"),
    (
        "rules",
        workbook(*RULES, [None, 2, 2], prepare=lambda sheet: sheet.merge_cells("A2:A3")),
        "A2:A3 are merged",
    ),
    ("rules", workbook(*RULES, ["=A2", 2, 2]), "A formula has no result"),
    (
        "rules",
        workbook(*RULES, prepare=lambda sheet: sheet.parent.copy_worksheet(sheet)),
        "each hold a table",
    ),
    ("bookings", "client,reference,carrier\nACME,A,VJ", "“booked_at” is missing"),
    ("bookings", GOOD + "ACMI,live,B,VJ,2027-03-04", "row 3: client: There is no client “ACMI”"),
    ("bookings", GOOD + "ACME,,B,VJ,2027-03-04", "row 3: environment: Write live or sandbox"),
    ("bookings", GOOD + "ACME,live,B,XX,2027-03-04", "row 3: carrier: There is no carrier “XX”"),
    ("bookings", GOOD + "ACME,live,1.23457E+11,VJ,2027-03-04", "row 3: reference: A spreadsheet has rounded"),
    ("bookings", GOOD + "ACME,live,B,VJ,01/02/2027", "row 3: booked_at: “01/02/2027” may be day first or"),
    (
        "bookings",
        GOOD + "ACME,live,B,,13/01/2027\nACME,live,C,,01/13/2027",
        "row 4: booked_at: “01/13/2027” is not day",
    ),
    ("bookings", GOOD + "ACME,live,B,VJ,2027-02-30", "row 3: booked_at: “2027-02-30” is not a time"),
    ("bookings", GOOD + "ACME,live,B,VJ,2027-06-01", "is in the future"),
    ("bookings", GOOD + "ACME,live,B,VJ", "row 3: booked_at: It is required"),
    ("keys", KEYS + "ACME,sandbox,s3cr3t", "row 3: This secret also belongs to ACME (live)"),
    ("keys", KEYS + "s3cr3t,live,ACME", "row 3: client: There is no client with this code"),
]


@pytest.mark.parametrize(("kind", "content", "message"), WRONG, ids=[message for *_, message in WRONG])
def test_a_wrong_file_names_the_row_and_the_cause_and_changes_nothing(load, kind, content, message):
    before = [model.objects.count() for model in (Carrier, Rule, Booking, ApiKey)]
    with pytest.raises(CommandError) as raised:
        load(kind, content)
    assert message in str(raised.value)
    assert "s3cr3t" not in str(raised.value)
    assert [model.objects.count() for model in (Carrier, Rule, Booking, ApiKey)] == before
