import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.places import need
from tests.projects import new_orders
from tests.servers import serving, token_for, with_history

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Chromium logs every 4xx and 5xx, which is how the API gives an outcome.
AN_OUTCOME = re.compile(r"Failed to load resource.* http://[^/]+/api/")


@pytest.fixture(scope="module")
def browser():
    """For one module only: Playwright runs an event loop, which would break other tests' asyncio.run."""
    chromium = shutil.which("chromium")
    need(chromium, "needs chromium on PATH")
    expect.set_options(timeout=15_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET) as running,
    ):
        yield running


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with (
        new_orders(tmp_path_factory.mktemp("page") / "orders") as project,
        serving(with_history(project)) as running,
    ):
        yield running


@pytest.fixture
def page(browser):
    """A page far from the business's zone. Any error, or breach of the content security policy, fails the test."""
    problems = []
    with browser.new_context(
        viewport={"width": 1280, "height": 900}, timezone_id="America/Los_Angeles"
    ) as context:
        page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "console",
            lambda said: (
                said.type in ("error", "warning") and problems.append(f"{said.text} {said.location['url']}")
            ),
        )
        yield page
    assert [problem for problem in problems if not AN_OUTCOME.match(problem)] == []


@pytest.fixture
def sign_in(page, server):
    def as_user(user, tab=None):
        token = token_for(server.project, user)
        page.goto(f"{server.url}/#token={token}")
        expect(page.locator(".user")).to_have_text(user)
        if tab:
            page.get_by_role("link", name=tab, exact=True).click()
        return token

    return as_user
