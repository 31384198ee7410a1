"""The SDK's own client, over both transports."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.projects import FIRST_ANSWER, WINDOW
from tests.servers import V1, token_for

FANNED_OUT = "SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (tenant_id, order_id)"


@asynccontextmanager
async def over_stdio(server, mode):
    words = ["-m", "stillframe", "-p", str(server.project.folder), "mcp", "--as", "support-t1"]
    async with Client(StdioServerParameters(command=sys.executable, args=words), mode=mode) as client:
        yield client


@asynccontextmanager
async def over_http(server, mode):
    headers = {"Authorization": f"Bearer {token_for(server.project, 'support-t1')}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("connect", "mode"), [(over_stdio, "auto"), (over_http, "auto"), (over_http, "legacy")]
)
def test_an_agent_finds_its_way_and_stays_within_its_grant(server, connect, mode):
    async def journey():
        async with connect(server, mode) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert json.loads(result.content[0].text) == result.structured_content
                assert result.is_error == (result.structured_content["outcome"] != "ok")
                return result.structured_content

            tools = (await client.list_tools()).tools
            assert all(tool.annotations.read_only_hint for tool in tools)
            assert not {"user", "allow"} & {
                name for tool in tools for name in tool.input_schema["properties"]
            }
            assert "order_lines" in (await call("get_context", question="Units left to ship?"))["text"]
            assert (await call("list_snapshots"))["snapshots"][0]["snapshot"] == V1
            assert "pending_shipments" in [
                report["name"] for report in (await call("list_reports"))["reports"]
            ]
            assert (await call("run_report", name="pending_shipments", window=WINDOW, snapshot=V1))[
                "rows"
            ] == FIRST_ANSWER
            past = await call("run_report", name="pending_shipments", window=WINDOW, snapshot=V1)
            why = await call("explain_change", query_id=past["query_id"])
            assert [(row["before"], row["causes"][0]["id"]) for row in why["rows"]] == [
                (FIRST_ANSWER[0], "d2")
            ]
            compared = await call("compare_snapshots", before=V1, after=why["after"], table="orders")
            assert compared["tables"]["orders"]["rows"][0]["causes"] == why["causes"]
            assert (await call("query", sql="SELECT DISTINCT tenant_id FROM orders"))["rows"] == [["T1"]]
            advice = await call("query", sql=FANNED_OUT)
            assert (advice["error"]["code"], "EXISTS" in advice["error"]["message"]) == ("fan_out", True)
            assert (await call("query", sql=FANNED_OUT, allow=["fan_out"]))["outcome"] == "denied"
            assert (await call("query", sql="SELECT 1", user="auditor"))["outcome"] == "denied"
            assert (await call("query", sql="SELECT 1", **{"as": "auditor"}))["outcome"] == "invalid"
            assert (await call("build", cutoff="2026-09-05"))["outcome"] == "invalid"

    asyncio.run(journey())


def test_an_unknown_user_is_refused_at_launch(built, cli):
    assert cli(built, "mcp", "--as", "nobody")[1]["outcome"] == "denied"
