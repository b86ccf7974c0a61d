import re
from pathlib import Path

from l2b.gateway.models import Route
from portal.guide import GUIDE
from ratelimits.errors import Error
from tests.portal.people import words
from tests.support.schema import add_routes, apply_presets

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


def test_the_reference_lists_each_route_once_and_has_a_page_for_it(viewer, upstream):
    apply_presets(upstream.url)
    add_routes({"method": "*", "path": "/files/*"})
    links = re.findall(r'href="([^"]*/reference/[^"]+)"', viewer.get("reference").text)
    pages = [words(viewer.http.get(link)) for link in links]
    routed = [page for page in pages if "Sandbox only" not in page]
    assert len(links) == len(set(links))
    assert len(routed) == Route.objects.count() + 1  # and /v1/usage
    for route in Route.objects.all():
        heading = f"{route.method.replace('*', 'ANY')} {route.path} {route.summary}"
        assert any(heading in page for page in pages), heading


def test_the_reference_marks_what_takes_one_kind_of_key(viewer):
    add_routes({"path": "/soap", "format": "xml", "summary": "Ping"})
    page = viewer.read("reference")
    assert "POST /soap Ping XML live only" in page
    assert re.search(r"POST /v1/hotels/search [^/]+ sandbox only", page)


def test_what_ops_wrote_stays_text(viewer):
    markup = "<img src=x onerror=alert(1)>"
    add_routes({"path": "/odd/a&amp", "summary": f"`{markup}`", "scope": f"`{markup}"})
    index = viewer.get("reference")
    page = viewer.http.get(re.search(r'href="([^"]*postOdd[^"]+)"', index.text)[1])
    for response in (index, page):
        assert "<img src=x" not in response.text
        assert f"/odd/a&amp `{markup}`" in words(response)


def test_an_operation_lists_its_parameters_nested_fields_and_errors(viewer):
    page = words(viewer.get("operation", "orderFlight"))
    assert "Idempotency-Key header required" in page
    assert "passengers[]." in page
    assert "409 idempotency_key_reused" in page


def test_without_the_sandbox_app_the_reference_still_has_the_routes(viewer, settings):
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app != "l2b.sandbox"]
    page = viewer.read("reference")
    assert "/verify.do" in page
    assert "/v1/hotels/search" not in page
