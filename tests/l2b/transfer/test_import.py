import io
import re
import sys
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext

from l2b.models import Booking, Carrier, Rule
from l2b.models.audit import AuditEntry
from ratelimits.core import config_cache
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
        "2027/2/4 下午 03:30:00",
        "2027年2月4日下午3:30",
        "27年2月4日 星期四 3:30 下午",
        "2027. 2. 4. 오후 3:30",
        "2027/02/04 午後 3:30",
        "2027-02-04 PM 03:30",
        "2027/2/5 上午 12:30 +09:00",
        "Thursday, 4 February 2027 15:30 p.m.",
        "\u200e2027/\u200e2/\u200e4 15\uff1a30",
        "04FEB27 15:30",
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


def dated(*texts):
    return BOOKINGS + "".join(f'ACME,live,{n},VJ,"{text}"\n' for n, text in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "told", "first"),
    [
        (["26-12-03"], "ymd", "2026-12-03"),
        (["26-12-03"], "dmy", "2003-12-26"),
        (["26/12/01", "26/12/15", "26/12/25"], "ymd", "2026-12-01"),
        (["26-Dec-03"], "ymd", "2026-12-03"),
        (["26/12/01", "26/12/31"], "", "2026-12-01"),
        (["26/12/01", "26/12/5"], "", "2026-12-01"),
        (["26/12/01", "2026/12/20"], "", "2026-12-01"),
        (["26/12/25", "25/12/2026"], "", "2025-12-26"),
        (["01.02.2027", "01.25.2027"], "", "2027-01-02"),
        (["26/12/26"], "", "2026-12-26"),
    ],
)
def test_short_dates_are_read_in_the_order_that_is_told_or_shown(load, texts, told, first):
    load("bookings", dated(*texts), *(["--dates", told] if told else []))
    assert str(booked_at()[0].date()) == first


@pytest.mark.parametrize(
    "texts",
    [
        ["26-12-03"],
        ["26.12.03 15:04"],
        ["26/12/01", "26/12/15", "26/12/25"],
        ["26/12/01", "25/03/27"],
        ["13-01-27", "2027-01-05"],
    ],
)
def test_short_dates_in_an_unknown_order_are_refused_with_both_readings(load, texts):
    asked = r"row 2: booked_at: “.{8}” may be day first \(.+\) or year first \(.+--dates dmy or ymd"
    with pytest.raises(CommandError, match=asked):
        load("bookings", dated(*texts))


@pytest.mark.parametrize(
    "text",
    [
        "2026/12/3 晚上 11:04",
        "2026/12/3 北京时间 15:04",
        "2026/12/3 บ่าย 3:04",
        "3 Dec 2026 вечера 9:04",
        "2026/12/3 下午",
        "2026/12/3 上午 3:04 pm",
        "2026/12/3 15:04 am",
        "2026-12-03夜11:04",
        "2026-12-03 15.04",
        "2026-12-03+08:00",
        "2026-12-03 15:04-16:00",
        "<2026/12/3",
        "2026/12/3?",
        "sunset 2026/12/3",
        "Mon, 3 Dec 2026",
    ],
)
def test_no_part_of_a_time_is_dropped(load, text):
    with pytest.raises(CommandError, match=f"row 2: booked_at: “{re.escape(text)}”"):
        load("bookings", dated(text))


@pytest.mark.parametrize("cell", ['="0012345"', '"=""0012345"""', "'0012345", "\t0012345\u200b"])
def test_what_marks_a_value_as_text_is_no_part_of_it(load, cell):
    load("bookings", f'{BOOKINGS}="ACME",live,{cell},="VJ",="2027-03-04"')
    load("keys", f'="client",="environment",="secret"\nACME,live,{cell}')
    load("carriers", f"code,name\n{cell},{cell}")
    config_cache.poll()
    assert Api("0012345").offers().status_code == 200
    assert Booking.objects.get().reference == Carrier.objects.get(code="0012345").name == "0012345"


def formatted(value, number_format):
    """A workbook of one booking, whose reference is this."""
    return workbook(
        BOOKINGS.strip().split(","),
        ["ACME", "live", value, "VJ", "2027-03-04"],
        prepare=lambda sheet: setattr(sheet["C2"], "number_format", number_format),
    )


@pytest.mark.parametrize(
    ("value", "number_format"), [(12345, "0000000"), (12345, "0000000_ "), ("'0012345", "@")]
)
def test_a_workbooks_reference_keeps_its_zeros(load, value, number_format):
    load("bookings", formatted(value, number_format))
    assert Booking.objects.get().reference == "0012345"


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
    config_cache.poll()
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
    ("bookings", GOOD + "ACME,live,B,VJ,01/02/2027", "row 3: booked_at: “01/02/2027” may be day first"),
    (
        "bookings",
        GOOD + "ACME,live,B,,13/01/2027\nACME,live,C,,01/13/2027",
        "row 4: booked_at: “01/13/2027” is not day",
    ),
    ("bookings", GOOD + "ACME,live,B,VJ,2027-02-30", "row 3: booked_at: “2027-02-30” is not a time"),
    ("bookings", GOOD + "ACME,live,B,VJ,2027-06-01", "is in the future"),
    ("bookings", GOOD + "ACME,live,B,VJ", "row 3: booked_at: It is required"),
    ("bookings", GOOD + "ACME,live,1.2345e+17,VJ,2027-03-04", "rounded it to “1.2345e+17”"),
    ("bookings", GOOD + "ACME,live,12345.0,VJ,2027-03-04", "taken it for a number, and made it “12345.0”"),
    ("bookings", GOOD + "ACME,live,=TRIM(A1),VJ,2027-03-04", "row 3: reference: It is a formula"),
    (
        "bookings",
        formatted(date(2027, 1, 2), "d-mmm"),
        "row 2: reference: A spreadsheet has made it the date",
    ),
    ("bookings", formatted(12345, '"AB"000000'), "made it the date or number “12345”"),
    ("carriers", "code,name\nXX,#N/A", "row 2: name: It is “#N/A”, which a program writes where"),
    ("rules", "carrier,limit,base_orders,recover_percent\n5J,1,1,0.7", "Write 70% or 0.7%."),
    ("keys", KEYS + "ACME,live,NULL", "row 3: secret: It is (hidden), which a program writes"),
    ("keys", KEYS + 'ACME,live,="s3cr3t', "row 3: secret: It is a formula, (hidden)"),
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
