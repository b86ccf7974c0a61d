import io
import json
import logging

import pytest

from l2b.gateway import forwarding
from l2b.monitoring.logs import JsonFormatter, TextFormatter


@pytest.fixture
def log():
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(JsonFormatter())
    handler.lines = lambda: [json.loads(line) for line in handler.stream.getvalue().splitlines()]
    logging.root.addHandler(handler)
    yield handler
    logging.root.removeHandler(handler)


def test_each_response_has_an_id_of_its_own_that_a_caller_cannot_choose(client):
    ids = {client.get("/v1/usage", headers={"X-Request-Id": "mine"})["X-Request-Id"] for _ in range(3)}
    assert [len(each) for each in ids] == [32, 32, 32]


def test_a_crash_gets_the_standard_body_and_is_logged_without_the_request(api, log, monkeypatch):
    def crash(scope, request, body, *arguments):
        try:
            int(body)
        except ValueError as error:
            raise RuntimeError(scope["query_string"]) from error

    monkeypatch.setattr(forwarding, "wire", crash)
    api.http.raise_request_exception = False
    response = api.post("/search.do?passport=" + "N1234567", {"card": "4111" * 4})

    assert (response.status_code, response.json()["status"]) == (500, 9999)
    (line,) = log.lines()
    assert line["request_id"] == response["X-Request-Id"]
    assert (line["level"], line["route"], line["client"]) == ("ERROR", "/search.do", "ACME")
    assert all(word in line["exception"] for word in ("ValueError", "RuntimeError", "in crash"))
    assert not any(secret in str(line) for secret in ("41114111", "N1234567", api.secret))


def test_the_access_log_is_off_by_default_and_names_routes_not_paths(api, log, settings):
    api.usage()
    assert log.lines() == []
    settings.L2B_ACCESS_LOG = True
    response = api.http.get("/v1/usage?name=private")
    api.http.get("/portal/private-token/")
    assert log.lines()[0].items() >= {"request_id": response["X-Request-Id"], "status": 200}.items()
    assert [line["message"] for line in log.lines()] == ["Answered.", "Answered.", "Not Found: unlisted"]
    assert "private" not in str(log.lines())


def test_passwords_queries_and_keys_are_withheld_from_any_message(api, log):
    message = "redis://:hunter2@db/0 https://a.test/b?token=hunter2 %s \ud800"
    log.handle(logging.makeLogRecord({"msg": message, "args": (api.secret,)}))
    (line,) = log.lines()
    assert line["message"] == "redis://[withheld]@db/0 https://a.test/b?[withheld] dt_live_[withheld] \\ud800"


def test_text_for_a_terminal_keeps_a_message_on_one_line(log):
    log.setFormatter(TextFormatter())
    logging.getLogger("l2b.test").warning("one\nERROR two\x1b[2J")
    assert log.stream.getvalue().split(" ", 1)[1] == "WARNING l2b.test: one ERROR two [2J\n"
