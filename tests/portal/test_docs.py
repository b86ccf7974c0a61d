from pathlib import Path

from portal.guide import GUIDE
from ratelimits.errors import Error
from tests.portal.people import words

PARTNERS_MD = Path(__file__).parents[2] / "docs" / "partners.md"


def guide_as_markdown():
    def row(cells):
        return f"| {' | '.join(map(str, cells))} |"

    blocks = ["# The partner's guide", "<!-- Made from portal/guide.py by tests/portal/test_docs.py. -->"]
    for title, lead, columns, rows, points in GUIDE:
        table = [row(columns), "|---" * len(columns) + "|", *map(row, rows)] if rows else []
        blocks += f"## {title}", str(lead), "\n".join(table), "\n".join(f"- {point}" for point in points)
    return "\n\n".join(filter(None, blocks)) + "\n"


def test_the_repositorys_guide_is_the_portals(tmp_path):
    (fresh := tmp_path / "partners.md").write_text(guide_as_markdown(), "utf-8")
    assert PARTNERS_MD.read_text("utf-8") == guide_as_markdown(), f"Run: cp {fresh} {PARTNERS_MD}"


def test_the_guide_explains_every_429(viewer):
    page = viewer.read("guide")
    assert all(error.code in page for error in Error if error.http_status == 429)


def test_the_reference_has_a_page_for_every_operation_of_the_schema(viewer, client):
    index = viewer.get("reference").text
    for path, methods in client.get("/v1/schema").json()["paths"].items():
        for method, operation in methods.items():
            assert viewer.url("operation", operation["operationId"]) in index
            page = viewer.read("operation", operation["operationId"])
            assert f"{method.upper()} {path}" in page
            assert "Response body" in page


def test_an_operation_lists_its_parameters_nested_fields_and_errors(viewer):
    page = words(viewer.get("operation", "orderFlight"))
    assert "Idempotency-Key header required" in page
    assert "passengers[]." in page
    assert "409 idempotency_key_reused" in page


def test_without_the_sandbox_app_the_reference_says_so(viewer, settings):
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app != "l2b.sandbox"]
    assert "publishes no schema" in viewer.read("reference")
