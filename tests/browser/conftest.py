"""A real headless Chromium whose pages must run without errors and pass axe's WCAG checks."""

import os
import shutil
from itertools import count
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

AXE = Path(__file__).parents[2] / ".tools/node_modules/axe-core/axe.min.js"
WCAG_22_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
PATIENCE_MS = 90_000
LAPTOP = {"width": 1280, "height": 800}
# The browser talks to the test's own server and to nothing else.
NO_OUTSIDE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "The browser tests need `chromium` on the PATH."
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", *NO_OUTSIDE_NETWORK]
        )


@pytest.fixture
def open_page(browser):
    """Opens pages that share no cookies or storage. Takes Playwright's context options.

    A script error, a console error or a breach of the content security policy fails the test.
    """
    contexts, problems = [], []

    def note(message):
        # Chromium logs every 4xx reply and dropped request, and tests cause those on purpose.
        refused = message.text.startswith("Failed to load resource")
        expected = refused and "/static/" not in message.location["url"]
        offline = "ERR_INTERNET_DISCONNECTED" in message.text
        if message.type == "error" and not (expected or offline):
            problems.append(f"{message.text} ({message.location['url']})")

    def open_one(**options):
        context = browser.new_context(**{"viewport": LAPTOP, **options})
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note)
        context.on("weberror", lambda error: problems.append(error.error.stack))
        return context.new_page()

    yield open_one
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def check_accessibility(request):
    """`check_accessibility(page)` fails if axe finds a violation in what the page shows now.

    Set SCREENSHOTS to a folder to keep a picture of each state that is checked.
    """
    assert AXE.exists(), "Run `npm install --prefix .tools axe-core`, as `make test` does."
    source, numbers = AXE.read_text(), count(1)

    def check(page):
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{request.node.name}-{next(numbers):02}.png"))
        if not page.evaluate("'axe' in window"):
            page.evaluate(source)
        report = page.evaluate(
            "tags => axe.run({runOnly: tags, resultTypes: ['violations'], preload: false})",
            WCAG_22_AA,
        )
        violations = {
            violation["id"]: [node["html"] for node in violation["nodes"]]
            for violation in report["violations"]
        }
        assert not violations

    return check


@pytest.fixture
def tidy_server(server):
    """The real server. The test's batches are deleted, so that no other test leases their tasks."""

    def batches():
        return {batch["id"] for batch in server.http.get("/v1/batches").json()["batches"]}

    before = batches()
    yield server
    for batch in batches() - before:
        server.http.delete(f"/v1/batches/{batch}")


@pytest.fixture
def operator(tidy_server, open_page):
    """A page that is signed in to the real server."""
    page = open_page(base_url=tidy_server.url)
    page.goto(tidy_server.signin_url())
    return page
