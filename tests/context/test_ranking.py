"""Which tables come first, and how they are joined."""

import pytest

import stillframe
from query_runtime.ask.context.joins import JoinGraph
from query_runtime.ask.context.result import Join
from query_runtime.ask.context.words import STOP_STEMS, stems
from query_runtime.ask.ranking.index import Index
from query_runtime.ask.ranking.schema import Schema
from query_runtime.ask.ranking.spelling import Vocabulary
from snapshot_builder.spec.tables import Table
from tests.context.catalogs import codes, from_script, shown
from tests.projects import write


def test_stems_split_names_and_keep_order_and_stop_words():
    assert stems("The customerIDs of shipped_orders2") == stems("the customer IDs of shipping order 2")
    assert stems("Café's 库存数量") == ["cafe", "库存", "存数", "数量"]
    assert [each in STOP_STEMS for each in stems("does the order")] == [True, True, False]


@pytest.mark.parametrize(
    ("word", "in_name"),
    [("scores", "satscores"), ("department", "dept"), ("quantity", "qty"), ("adresses", "addresses")],
)
def test_a_word_is_found_glued_shortened_or_misspelt(word, in_name):
    found = Vocabulary([in_name, "sat", "colour"]).spellings(word)
    assert stems(in_name)[0] in found
    assert "colour" not in found


@pytest.mark.parametrize(
    ("question", "table"),
    [
        ("Which colours do we stock?", "products"),
        ("How many gas stations are there?", "gasstations"),
        ("What is the highest turnover?", "gasstations"),
        ("库存有多少", "k7"),
        ("How much is frozen?", "k8"),
        ("Was it damp?", "weather"),
        ("What do we know of Borealis?", "clients"),
    ],
)
def test_names_descriptions_values_and_terms_find_a_table(shop, question, table):
    assert shown(shop, question, max_tables=1).tables == [table]


def test_what_a_like_example_or_report_reads_is_found(own_shop):
    project = own_shop()
    assert shown(project, "Who is on call?", max_tables=1).tables != ["physicians"]
    write(
        project,
        "examples.yaml",
        "examples: [{question: Who is on call today, sql: SELECT badge FROM physicians}]",
    )
    write(
        project, "reports/a.yaml", "{title: Monsoon outlook, definition: Rain., sql: SELECT day FROM weather}"
    )
    assert shown(project, "Who is on call?", max_tables=1).tables == ["physicians"]
    assert shown(project, "The monsoon outlook", max_tables=1).tables == ["weather"]


@pytest.mark.parametrize(
    ("parent", "kind", "together"),
    [
        ("hr__people", "declared", True),
        ("hr__people", "inferred", False),
        ("hr__people", "unconfirmed", False),
        ("people", "unconfirmed", True),
    ],
)
def test_only_a_declared_reference_makes_one_group_of_two_namespaces(parent, kind, together):
    child = "sales__orders" if "__" in parent else "orders"
    table = Table.model_construct(description="", grain="", key=(), columns={})
    join = Join(
        table=child, columns=["a"], parent=parent, parent_columns=["a"], cardinality="many_to_one", kind=kind
    )
    index = Index(Schema("", {child: table, parent: table}, (join,), ""))
    assert (index.group_of[child] == index.group_of[parent]) == together
    assert (parent in index.neighbours[child]) == together


def test_a_bridge_comes_with_its_whole_key_and_a_warning(shop):
    context = shown(shop, "Which products are on which invoices?", max_tables=3)
    assert set(context.tables) == {"products", "invoices", "t_x9"}
    assert "t_x9.series = invoices.series AND t_x9.serial = invoices.serial" in context.text
    assert codes(context) == ["many_to_many"]


def test_a_long_path_is_completed(shop):
    context = shown(shop, "The colour of products by client company", max_tables=4)
    assert set(context.tables) == {"products", "t_x9", "invoices", "clients"}


def test_a_path_that_does_not_fit_is_said_to_be_missing(shop):
    context = shown(shop, "Which products are on which invoices?", max_tables=2)
    assert set(context.tables) == {"products", "invoices"}
    assert "join_path_not_shown" in codes(context)


@pytest.mark.parametrize(
    ("question", "ways"),
    [
        ("Pallets of transfers by depot town", ["-(origin)-", "-(destination)-"]),
        ("Repairs by depot town", ["-(depot_id)-", "- clients -"]),
    ],
)
def test_several_paths_are_all_named(shop, question, ways):
    context = shown(shop, question, max_tables=6)
    (notice,) = context.notices
    assert notice.code == "several_join_paths"
    assert notice.message in context.text
    assert all(way in notice.message for way in ways)


def test_a_key_that_is_only_handed_on_is_no_second_path():
    def join(table, parent, *columns):
        return Join(
            table=table, columns=columns, parent=parent, parent_columns=columns, cardinality="many_to_one"
        )

    graph = JoinGraph(
        [join("lines", "orders", "t", "o"), join("orders", "tenants", "t"), join("lines", "tenants", "t")]
    )
    likelihoods = dict.fromkeys(["lines", "orders", "tenants"], 1)
    assert [len(path) for path in graph.paths("lines", ["tenants"], likelihoods)] == [1]
    assert [len(path) for path in graph.paths("tenants", ["lines"], likelihoods)] == [1]


@pytest.mark.parametrize(
    ("question", "user"),
    [("Invoices and the weather", "owner"), ("Which products are on which invoices?", "leeds")],
)
def test_without_a_granted_path_no_join_is_offered(shop, question, user):
    context = shown(shop, question, user)
    assert codes(context) == ["no_join_path"]
    assert context.notices[0].message not in context.text
    assert user == "owner" or "t_x9" not in context.model_dump_json()


def test_a_plain_join_needs_no_notice(shop):
    assert codes(shown(shop, "Invoices issued by client company")) == []


def test_an_answer_gets_path_notices_only_where_the_model_did(shop):
    view, question = shop.gateway().view("owner", {}), "Which products are on which invoices?"
    whole = shop.context_builder().build(question, view)
    part = shop.context_builder().build(question, view, max_tables=3)
    assert (whole.complete, codes(whole), codes(part)) == (True, ["many_to_many"], ["many_to_many"])
    assert (whole.notices_for_answer(), part.notices_for_answer()) == ([], part.notices)
    assert "many-to-many" not in whole.text


def test_a_catalog_that_fits_is_whole_unless_somebody_set_a_limit(tmp_path):
    script = "".join(f"CREATE TABLE t{number} (c{number} TEXT);" for number in range(17))
    with from_script(tmp_path / "many", script) as project:
        assert shown(project, "t3").complete
        assert shown(project, "t3").text == shown(project, "t9").text
        assert len(shown(project, "t3", max_tables=15).tables) == 15
    (project.folder / "stillframe.toml").write_text('[context]\nembeddings = ""\nmax_tables = 15')
    with stillframe.open(project.folder) as limited:
        assert len(shown(limited, "t3").tables) == 15
