"""A server of two processes behind an imagined TLS proxy, and MCP's own client."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from http.cookies import SimpleCookie
from urllib.parse import urlencode

import httpx2
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientInformationFull, OAuthClientMetadata

from tests.identity.company import HEADER, RULES, TENANTS, extend, supporter
from tests.identity.issuer import approve, running_issuer, signed
from tests.projects import CUTOFF, EVENTS, edit, new_orders, write
from tests.servers import serving

pytestmark = pytest.mark.heavy
URL = "https://data.example.com"
PAGE = {"X-Stillframe-Page": "1"}
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@pytest.fixture(scope="module")
def issuer():
    with running_issuer() as running:
        yield running


@pytest.fixture(scope="module")
def server(issuer, tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("served") / "orders") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        extend(project, RULES + "users_from: users.csv\n")
        write(project, "users.csv", HEADER.strip() + ",identities\nana,sales,T2,*,u-ana\ncy,boss,T1,*,u-cy\n")
        settings = (
            f'server.url = "{URL}/"\nmcp = {{scopes = ["data"], allowed_origins = ["https://Agents.example.com:443"]}}\n'
            f'server.oidc = {{issuer = "{issuer.url}", audience = "stillframe", client_id = "page"}}'
        )
        write(project, "stillframe.toml", settings)
        with serving(project, workers=2) as running:
            yield running


def log_of(server):
    return (server.project.folder / "server.log").read_text()


def cookies_of(answer):
    return {
        name: each
        for line in answer.headers.get_all("Set-Cookie", [])
        for name, each in SimpleCookie(line).items()
    }


def sent(cookies):
    return {"Cookie": "; ".join(f"{name}={each.value}" for name, each in cookies.items() if each.value)}


def sign_in(server, issuer, place="", **claims):
    start = server.call(None, "/api/sign-in/start?" + urlencode({"next": place}))
    reply = approve(issuer, start.headers["Location"], **claims)
    return start, server.call(
        None, f"/api/sign-in/callback?{urlencode(reply)}", headers=sent(cookies_of(start))
    )


def test_tokens_of_one_subject_keep_their_own_grants_in_every_process(server, issuer):
    tokens = {tenant: signed(issuer, **supporter(tenant)) for tenant in ("T1", "T2")}

    def answers(tenant):
        result = server.call(tokens[tenant], "/api/query", {"sql": TENANTS}).json
        replays = {
            each: server.call(token, f"/api/replay/{result['query_id']}", {})
            for each, token in tokens.items()
        }
        return result["rows"], [each for each, replay in replays.items() if replay.json["matches"]]

    # One user may have two at once. Any more would be turned away while a slow machine starts its sandbox.
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(answers, ["T1", "T2"] * 6)) == [([["T1"]], ["T1"]), ([["T2"]], ["T2"])] * 6


def test_every_route_knows_a_caller_from_claims(server, issuer):
    token = signed(issuer, **supporter("T2"))
    query_id = server.call(token, "/api/query", {"sql": TENANTS}).json["query_id"]
    assert server.call(token, "/api/me").json["user"] == "oidc:u-17"
    for path in ("catalog", "reports", "snapshots", "audit", f"exports/{query_id}"):
        assert server.call(token, f"/api/{path}").status == 200, path
    for path in ("extract", f"mark-wrong/{query_id}", "session"):
        assert server.call(token, f"/api/{path}", {}).status == 200, path


def test_the_cause_of_a_denial_is_in_the_log_alone(server, issuer):
    assert server.call(signed(issuer, sub="u-ana"), "/api/query", {"sql": TENANTS}).json["rows"] == [["T2"]]
    for claims, code, cause in (
        ({"sub": "u-cy"}, (403, "bad_user"), "line 3: There is no role 'boss'"),
        (supporter("*"), (403, "bad_claims"), "Only the policy can grant"),
        ({"groups": "interns"}, (403, "unknown_user"), "groups: 'interns'"),
        ({"aud": "elsewhere"}, (401, "not_signed_in"), "audience is 'elsewhere'"),
    ):
        answer = server.call(token := signed(issuer, **claims), "/api/query", {"sql": TENANTS})
        assert (answer.code, cause in log_of(server)) == (code, True)
        assert cause not in answer.json["error"]["message"]
        assert token.rpartition(".")[2] not in log_of(server)


def test_a_session_has_todays_policy_and_ends_at_sign_out(server, issuer):
    start, finish = sign_in(server, issuer, "#/sql?a=b.c;d", **supporter("T2"))
    assert urlencode({"redirect_uri": f"{URL}/api/sign-in/callback"}) in start.headers["Location"]
    assert "prompt" not in start.headers["Location"]
    assert finish.headers["Location"] == "/#/sql?a=b.c;d"
    ((name, attempt),), session = cookies_of(start).items(), cookies_of(finish)["stillframe_session"]
    assert (name[:7], attempt["path"], cookies_of(finish)[name]["max-age"]) == ("__Host-", "/", "0")
    flags = [(each["secure"], each["httponly"], each["samesite"]) for each in (attempt, session)]
    assert flags == [(True, True, "lax"), (True, True, "strict")]

    def ask():
        return server.call(None, "/api/query", {"sql": TENANTS}, sent(cookies_of(finish)) | PAGE)

    assert [ask().json["rows"] for _ in range(4)] == [[["T2"]]] * 4
    edit(server.project, "policy.yaml", "[support, helpdesk]", "[others]")
    assert ask().code == (403, "unknown_user")
    edit(server.project, "policy.yaml", "[others]", "[support, helpdesk]")
    out = server.call(None, "/api/session/end", {}, sent(cookies_of(finish)) | PAGE)
    assert [ask().status for _ in range(4)] == [401] * 4
    assert (
        "prompt=login"
        in server.call(None, "/api/sign-in/start", headers=sent(cookies_of(out))).headers["Location"]
    )
    kept = log_of(server) + "".join(path.read_text() for path in server.project.state.glob("sessions/*"))
    assert not any(secret in kept for secret in issuer.secrets)


@pytest.mark.parametrize(
    "place", ["//other.example.com", "https://other.example.com", "#token=x", "#/a\r\nb: c"]
)
def test_a_sign_in_ends_on_the_page(server, issuer, place):
    assert sign_in(server, issuer, place, **supporter("T1"))[1].headers["Location"] == "/"


def test_a_reply_counts_only_in_the_browser_that_asked(server, issuer):
    own, other = (server.call(None, "/api/sign-in/start") for _ in range(2))
    reply = approve(issuer, own.headers["Location"], **supporter("T1"))
    for cookies, place in (
        (other, "/#sign-in-failed=not_signed_in"),
        (own, "/"),
        (own, "/#sign-in-failed=not_signed_in"),
    ):
        answer = server.call(
            None, f"/api/sign-in/callback?{urlencode(reply)}", headers=sent(cookies_of(cookies))
        )
        assert (answer.headers["Location"], "stillframe_session" in cookies_of(answer)) == (
            place,
            place == "/",
        )
    assert "no cookie of this sign-in" in log_of(server)
    assert "No code [hidden]" in log_of(server)


def test_an_account_without_access_gets_no_session_and_can_be_changed(server, issuer):
    finish = sign_in(server, issuer, groups=["interns"])[1]
    assert finish.headers["Location"] == "/#sign-in-failed=unknown_user"
    assert [name for name, each in cookies_of(finish).items() if each.value] == ["stillframe_signed_out"]


def test_mcp_checks_the_origin(server, issuer):
    token, foreign = signed(issuer, **supporter("T1")), "http://other.example.com"
    for headers, status in (
        ({}, 200),
        ({"Origin": URL}, 200),
        ({"Origin": "https://agents.example.com"}, 200),
        ({"Origin": "http://localhost:6274"}, 200),
        ({"Origin": "http://localhost:6274", "Host": "data.example.com"}, 403),
        ({"Origin": foreign, "Host": "other.example.com"}, 403),
        *(
            ({"Origin": each}, 403)
            for each in (foreign, "null", "", "http://localhost.example.com", f"{URL}.net")
        ),
    ):
        assert server.call(token, "/mcp", LIST_TOOLS, JSON | headers).status == status, headers
    assert server.call(None, "/mcp", LIST_TOOLS, {"Origin": foreign}).code == (403, "origin_not_allowed")


def test_the_sdks_client_finds_the_provider_and_signs_in(server, issuer):
    class Proxy(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            address = str(request.url).replace(URL, server.url)
            assert address.startswith("http://127.0.0.1:")
            return await super().handle_async_request(
                httpx2.Request(request.method, address, headers=request.headers, stream=request.stream)
            )

    class Storage:
        tokens = None

        async def get_tokens(self):
            return self.tokens

        async def set_tokens(self, tokens):
            self.tokens = tokens

        async def get_client_info(self):
            return OAuthClientInformationFull(client_id="agent", **described)

        async def set_client_info(self, _):
            pass

    async def open_browser(url):
        visited.append(url)

    async def come_back():
        return AuthorizationCodeResult(**approve(issuer, visited[-1], **supporter("T2")))

    async def journey():
        auth = OAuthClientProvider(
            f"{URL}/mcp", OAuthClientMetadata(**described), storage, open_browser, come_back
        )
        async with (
            httpx2.AsyncClient(auth=auth, transport=Proxy(), trust_env=False) as http,
            Client(streamable_http_client(f"{URL}/mcp", http_client=http)) as client,
        ):
            return json.loads((await client.call_tool("query", {"sql": TENANTS})).content[0].text)["rows"]

    described = {"redirect_uris": ["http://127.0.0.1/back"], "token_endpoint_auth_method": "none"}
    visited, storage = [], Storage()
    assert asyncio.run(journey()) == [["T2"]]
    assert visited[0].startswith(f"{issuer.url}/authorization?")
    assert "scope=data" in visited[0]
    # An agent's token must not reach the API, where guard rules can be overridden.
    assert server.call(storage.tokens.access_token, "/api/me").status == 401
    assert server.call("stale", "/mcp", LIST_TOOLS).headers["WWW-Authenticate"] == (
        'Bearer error="invalid_token", '
        f'resource_metadata="{URL}/.well-known/oauth-protected-resource/mcp", scope="data"'
    )
