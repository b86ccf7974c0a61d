"""Headless Chromium, and this process's site on a loopback port for it to visit.

A test module, or its conftest, takes the fixtures with
`from tests.support.browser import browser, live_url, page  # noqa: F401`.
"""

import shutil
import threading
import warnings

import pytest
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.db import connections
from playwright.sync_api import expect, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
ABSENT = "Chromium is not installed, so the browser tests do not run."
PATIENCE_MS = 30_000


@pytest.fixture
def browser(monkeypatch):
    """Started for each test, because Playwright's event loop must not outlive it."""
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        # By default pytest prints warnings, but not the reasons for skips.
        warnings.warn(ABSENT, stacklevel=1)
        pytest.skip(ABSENT)
    # Django sees that loop and takes the test for async code: it objects, and opens a second connection.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
        connections.close_all()


@pytest.fixture
def page(browser):
    """A tab. The test fails if a script throws or the page breaks its content security policy."""
    tab = browser.new_page()
    tab.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    problems = []
    tab.on("pageerror", problems.append)
    tab.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    yield tab
    tab.close()
    assert problems == []


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def live_url(settings):
    """The site's address. It is served by this process, so it shares the test's clock and settings."""
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "127.0.0.1"]
    with ThreadedWSGIServer(("127.0.0.1", 0), QuietHandler) as server:
        server.set_app(get_wsgi_application())
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
