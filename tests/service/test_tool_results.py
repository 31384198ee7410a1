"""What an agent gets fits its context, says so if it was cut, and is what the audit log has."""

import asyncio
import json

import pytest
from mcp import Client

from snapshot_builder.spec.settings import McpSettings
from stillframe.service.tool_results import reply_tokens
from stillframe.service.tools import tool_server
from tests.projects import new_orders
from tests.servers import NEXT, V1, V2, with_history

NUMBERED = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT i, {} FROM n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("tools") / "orders") as project:
        yield with_history(project)


@pytest.fixture
def call(project):
    async def run(_, __, work):
        return work(project, "support-t1")

    async def calling(tool, limit, arguments):
        # Below the least that can be set, the example is large enough to be cut.
        settings = McpSettings.model_construct(max_result_tokens=limit)
        async with Client(tool_server(run, settings)) as client:
            result = await client.call_tool(tool, arguments)
        text = result.content[0].text
        assert reply_tokens(text) <= arguments.get("max_result_tokens", limit)
        assert json.loads(text) == result.structured_content
        return json.loads(text)

    default = McpSettings().max_result_tokens
    return lambda tool, limit=default, **arguments: asyncio.run(calling(tool, limit, arguments))


def codes(reply):
    return [notice["code"] for notice in reply["notices"]]


def assert_is_on_record(project, reply):
    record, replay = (
        project.audit.find(reply["query_id"]),
        project.replay(reply["query_id"], user="support-t1"),
    )
    assert (record.outcome, record.row_count) == (reply["outcome"], len(reply["rows"]))
    assert (replay.matches, replay.rows, replay.snapshots) == (True, reply["rows"], reply["snapshots"])


@pytest.mark.parametrize("cell", ["x", "订单已发货" * 20, "wide " * 500], ids=["narrow", "cjk", "wide"])
def test_a_long_result_is_cut_before_it_goes_on_record(project, call, cell):
    reply = call("query", sql=NUMBERED.format(2000, ":cell"), params={"cell": cell})
    assert list(reply)[:6] == ["outcome", "error", "snapshot", "cutoff", "window", "notices"]
    assert (list(reply)[-1], reply["outcome"], codes(reply)[-2:]) == (
        "rows",
        "incomplete",
        ["row_limit", "token_limit"],
    )
    assert reply["rows"] == [[number, cell] for number in range(1, len(reply["rows"]) + 1)]
    # It wastes no room.
    assert reply_tokens(json.dumps([reply, reply["rows"][-1]], ensure_ascii=False)) > 24_000
    assert_is_on_record(project, reply)


def test_an_agent_can_raise_the_limit(call):
    reply = call("query", sql=NUMBERED.format(2000, "'x'"), max_result_tokens=100_000)
    assert (reply["outcome"], len(reply["rows"])) == ("ok", 2000)
    assert call("query", sql="SELECT 1", max_result_tokens=5000, max_rows=0)["outcome"] == "invalid"


@pytest.mark.parametrize(("rows", "cutoffs_read"), [(600, 1), (200, 2), (1, 2)])
def test_a_series_is_cut_with_its_snapshots(project, call, rows, cutoffs_read):
    cell = "'x'" if rows > 1 else "hex(zeroblob(4000))"
    reply = call("query", sql=NUMBERED.format(rows, cell), cutoffs="2026-09-08..2026-09-09")
    assert (reply["outcome"], len(reply["snapshots"])) == ("incomplete", cutoffs_read)
    assert reply["snapshot"] == reply["snapshots"][-1]["snapshot"]
    assert_is_on_record(project, reply)


def test_a_row_that_cannot_fit_is_no_empty_answer(project, call):
    reply = call("query", sql="SELECT hex(zeroblob(50000))")
    assert (reply["outcome"], reply["error"]["code"], reply["rows"]) == ("not_completed", "token_limit", None)
    assert project.audit.find(reply["query_id"]).error_code == "token_limit"


def test_long_sql_does_not_crowd_out_its_answer(call):
    reply = call("query", sql=f"SELECT count(*) FROM orders /* {'1234567890' * 1500} */")
    assert (reply["outcome"], reply["rows"], "sql" in reply) == ("ok", [[6]], False)
    assert codes(reply)[-1] == "fields_left_out"


@pytest.mark.parametrize(("tool", "field"), [("list_snapshots", "snapshots"), ("list_reports", "reports")])
def test_a_list_comes_in_pages(call, tool, field):
    whole, pages = call(tool), []
    limit = reply_tokens(json.dumps(whole, ensure_ascii=False, separators=(",", ":"))) - 1
    while not pages or pages[-1]["outcome"] == "incomplete":
        offset = sum(len(page[field]) for page in pages)
        assert not pages or f"`offset` {offset}." in pages[-1]["notices"][0]["message"]
        pages.append(call(tool, limit, offset=offset))
    in_order = pages[::-1] if field == "snapshots" else pages
    assert len(pages) > 1
    assert [entry for page in in_order for entry in page[field]] == whole[field]


@pytest.mark.heavy
def test_differences_keep_their_counts(project, call):
    past = call("query", sql="SELECT * FROM order_lines", snapshot=V1)["query_id"]
    for tool, arguments in [
        ("compare_snapshots", {"before": V1, "after": NEXT}),
        ("explain_change", {"query_id": past, "snapshot": V2}),
    ]:
        whole = call(tool, **arguments)
        cut = call(tool, reply_tokens(json.dumps(whole, separators=(",", ":"))) - 50, **arguments)
        assert (whole["outcome"], cut["outcome"], codes(cut)[-1]) == ("ok", "incomplete", "token_limit")
        assert project.audit.find(cut["query_id"]).outcome == "incomplete"
        for name, table in cut["tables"].items():
            assert table == whole["tables"][name] | {
                "rows": whole["tables"][name]["rows"][: len(table["rows"])]
            }


@pytest.mark.heavy
def test_a_context_loses_its_lists_and_then_columns(call):
    whole = call("get_context", question="Units left to ship?")
    size = reply_tokens(json.dumps(whole, ensure_ascii=False, separators=(",", ":")))
    cut = call("get_context", size - 1, question="Units left to ship?")
    assert (cut["outcome"], cut["columns"], cut["text"]) == ("incomplete", {}, whole["text"])
    less = call("get_context", reply_tokens(json.dumps(whole["text"])), question="Units left to ship?")
    assert (less["outcome"], less["complete"], "shipped_qty" in less["text"]) == ("incomplete", False, True)
