"""Signing in through oidc-provider-mock. It is on localhost and the page on 127.0.0.1, so they are two sites."""

import json
import os
import subprocess
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.identity.company import RULES, TENANTS, extend, supporter
from tests.places import need
from tests.projects import write
from tests.servers import serving
from tests.web.steps import expect_rows, expect_to_fit_a_phone, follow, press, run_sql

pytestmark = pytest.mark.heavy
PROVIDER = """
import sys, oidc_provider_mock
with oidc_provider_mock.run_server_in_thread(require_nonce=True) as server:
    print(server.server_port, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def provider():
    # It fails with the Authlib that Stillframe needs, so it has a virtualenv of its own.
    python = os.environ.get("STILLFRAME_TEST_OIDC_PROVIDER")
    need(python, "set STILLFRAME_TEST_OIDC_PROVIDER to a Python that has oidc-provider-mock and Authlib 1.6")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, "-c", PROVIDER], text=True, **pipes) as process:
        yield f"http://localhost:{int(process.stdout.readline())}"


def test_a_user_signs_in_at_the_provider_and_gets_a_grant_from_a_claim(page, built, provider, monkeypatch):
    account = json.dumps(supporter("T2") | {"email": "ana@example.com"}).encode()
    put = urllib.request.Request(
        f"{provider}/users/u-1", account, {"Content-Type": "application/json"}, method="PUT"
    )
    urllib.request.urlopen(put).close()
    extend(built, RULES)
    oidc = f'issuer = "{provider}"\nclient_id = "page"\nclaim = "email"\ntrust_email = true'
    write(built, "stillframe.toml", f"[server.oidc]\n{oidc}")
    monkeypatch.setenv("STILLFRAME_OIDC_CLIENT_SECRET", "a secret")

    def sign_in_as(subject):
        follow(page, "Sign in with localhost")
        page.get_by_placeholder("sub").fill(subject)
        press(page, "Authorize")

    with serving(built) as server:
        assert server.call(None, "/health").status == 200
        # The provider's form would fetch a style sheet from the internet.
        page.route(
            lambda url: not url.startswith((server.url, provider)), lambda route: route.fulfill(body="")
        )
        page.goto(f"{server.url}/#/sql")
        expect(page.get_by_role("link", name="Sign in with localhost")).to_be_focused()
        expect_to_fit_a_phone(page)
        sign_in_as("u-1")
        expect(page.locator(".user")).to_have_text("oidc:ana@example.com")
        assert page.url == f"{server.url}/#/sql"
        run_sql(page, TENANTS)
        expect_rows(page.locator(".answer"), [["T2"]])
        expect_to_fit_a_phone(page)

        press(page, "Sign out")
        sign_in_as("stranger@example.com")
        expect(page.get_by_role("alert")).to_contain_text("Your account has no access")
        follow(page, "Sign in with localhost")
        assert "prompt=login" in page.url
        press(page, "Deny")
        expect(page.get_by_role("alert")).to_contain_text("The sign-in failed")
        assert page.url == f"{server.url}/"
    log = (built.folder / "server.log").read_text()
    assert "'stranger@example.com' no access" in log
    assert "access_denied" in log
