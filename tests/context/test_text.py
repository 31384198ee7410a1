"""What the text says, within its limits, and how bad requests end."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import stillframe
from tests.context.catalogs import from_script, shown
from tests.projects import edit, refused


def test_the_text_states_what_the_contract_knows(example):
    context = shown(example, "Which orders are unfinished, with units left?", "support-t1")
    for part in (
        "Grain: one line of an order. Key: (tenant_id, order_id, line_id).",
        "total_amount_cents integer, in fen, measure",
        "'cancelled' (Cancelled as a whole",
        "NULL means: No date has been confirmed.",
        "order_lines.tenant_id = orders.tenant_id AND order_lines.order_id = orders.order_id (many to one)",
        "ts >= :start_utc AND ts < :end_utc",
        "local_date(ts)",
        "The server binds :tenant_id",
        "authorized_customer_id(tenant_id, customer_id)",
        "not fully paid: With part of the amount unpaid. This data cannot answer that.",
        "Question: How many units are left to ship",
    ):
        assert part in context.text
    assert ":customer_id" not in context.text
    assert (context.terms, context.complete) == (["incomplete"], True)
    assert (context.snapshot, context.cutoff) == ("orders-20260908-shanghai-v1", "2026-09-08T01:00:00Z")


def test_names_are_quoted_where_sqlite_needs_it(shop):
    text = shown(shop, "products", max_tables=1).text
    assert all(f"\n  {name} " in text for name in ('"unit weight"', '"group"', "colour"))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    filler = ", ".join(f"filler_{number} TEXT" for number in range(120))
    script = f"""CREATE TABLE owners ({filler}, id INTEGER PRIMARY KEY, surname TEXT);
        CREATE TABLE boats ({filler}, hull INTEGER PRIMARY KEY, keeper INTEGER REFERENCES owners, draught REAL);
        CREATE TABLE buoys ({filler})"""
    with from_script(tmp_path_factory.mktemp("wide") / "wide", script) as project:
        return project.folder


def limited(folder, characters):
    (folder / "stillframe.toml").write_text(f'[context]\nembeddings = ""\nmax_characters = {characters}')
    return stillframe.open(folder)


@pytest.mark.heavy
@pytest.mark.parametrize(("characters", "columns"), [(1000, None), (2500, None), (9000, None), (24000, 5)])
def test_wide_tables_keep_their_keys_joins_and_best_columns(wide, characters, columns):
    with limited(wide, characters) as project:
        context = shown(project, "The draught of boats by their owner's surname", max_columns=columns)
    assert len(context.text) <= characters
    assert {"hull", "keeper", "draught"} <= set(context.columns["boats"])
    assert {"id", "surname"} <= set(context.columns["owners"])
    assert columns in (None, sum(map(len, context.columns.values())))
    assert not context.complete
    assert "more not shown" in context.text


@pytest.mark.parametrize(("characters", "tables"), [(24000, 3), (5000, 3), (3500, 2), (1000, 1)])
def test_the_whole_catalog_is_complete_only_if_every_name_fits(wide, characters, tables):
    with limited(wide, characters) as project:
        view = project.gateway(warm=False).view("owner", {})
        context = project.context_builder().build("boats", view, whole=True, max_tables=1)
    assert len(context.text) <= characters
    assert (context.tables[0], len(context.tables), context.complete) == ("boats", tables, tables == 3)
    assert (context.text.count("filler_119") == 3) == context.complete


@pytest.mark.parametrize(
    ("question", "options", "outcome", "code"),
    [
        (" \n", {}, "invalid", "bad_question"),
        (None, {}, "invalid", "bad_question"),
        ("x" * 4001, {}, "invalid", "bad_question"),
        ("a\ud800", {}, "invalid", "bad_question"),
        ("a", {"max_tables": 0}, "invalid", "bad_request"),
        ("a", {"max_columns": "3"}, "invalid", "bad_request"),
        ("a", {"user": "nobody"}, "denied", "unknown_user"),
        ("a", {"user": "leeds", "narrow": {"depot_id": 2}}, "denied", "scope_not_granted"),
        ("a", {"snapshot": "none"}, "missing_data", "no_snapshot"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_request_ends_in_an_outcome(shop, question, options, outcome, code):
    context = shop.context(question, **{"user": "owner"} | options)
    assert (context.outcome, context.error.code, context.text) == (outcome, code, "")
    assert context.model_dump_json()


@pytest.mark.parametrize(
    "question", ["?", "the", "😀", "Сколько счетов?", "كم", "a " * 2000, "q" * 4000], ids=len
)
def test_any_question_gets_a_context(shop, question):
    assert len(shown(shop, question, max_tables=4).tables) == 4


def test_threads_get_what_one_caller_would(own_shop, shop):
    project, asked = (
        own_shop(),
        [(q, user) for q in ("Cobalt", "invoices") for user in ("owner", "leeds")] * 4,
    )
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda pair: shown(project, *pair), asked))
    assert found == [shown(shop, *pair) for pair in asked]


def test_the_command_prints_the_text_or_the_result(example, cli):
    status, printed = cli(
        example, "context", "order lines", "--as", "support-t1", "--max-tables", 1, text=True
    )
    assert (status, "\norder_lines: " in printed, "1 table, 6 columns" in printed) == (0, True, True)
    status, reply = cli(example, "context", "orders", "--as", "support-t1", "--narrow", "customer_id=C1")
    assert (status, reply["tables"][0], ":customer_id" in reply["text"]) == (0, "orders", True)
    assert cli(example, "context", "", "--as", "support-t1")[0] == 1


def test_a_catalog_that_fits_loads_no_model(example):
    script = (
        "import sys, stillframe\n"
        "with stillframe.open(sys.argv[1]) as project:\n"
        "    assert project.context('orders', user='auditor').complete\n"
        "print(*{'numpy', 'fastembed', 'huggingface_hub', 'duckdb'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, example.folder], text=True).strip() == ""


def test_only_text_and_integers_can_be_marked_to_show(example):
    edit(
        example,
        "dataset.yaml",
        "created_at: {type: timestamp,",
        "created_at: {type: timestamp, show_values: true,",
    )
    with refused("bad_contract", "created_at", "Remove `show_values`"):
        example.contract()
