"""Each use of another library's insides, so that a new version which moves one fails here."""

import io

import openpyxl
from django.http import HttpResponse
from django.test import RequestFactory
from django.utils.log import log_response

from ratelimits.core import compat


def test_a_body_can_be_read_again_in_any_way():
    request = RequestFactory().post("/", "a=1", "application/x-www-form-urlencoded")
    assert [compat.read_body(request, 9) for _ in range(2)] == [b"a=1"] * 2
    assert (request.read(), request.body, request.POST["a"]) == (b"a=1", b"a=1", "1")


def test_a_response_that_is_marked_is_not_logged(caplog):
    response = HttpResponse(status=429)
    for is_logged in (True, False):
        compat.set_logged(response, is_logged)
        log_response(str(is_logged), response=response)
    assert caplog.messages == ["False"]


def test_a_worksheet_gives_its_xml():
    openpyxl.Workbook().save(file := io.BytesIO())
    assert b"<sheetData" in compat.xml_of(openpyxl.load_workbook(file, read_only=True).active).read()
