"""How a source's files relate is declared: by an id, as further rows, or as whole partitions."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from snapshot_builder.engine import event_log
from tests.ingest.shops import CONTRACT, advice, file, shops, total
from tests.projects import edit, refused, rows_of, write

MONDAY = ["a,1,2025-06-02 09:00,1.00", "a,2,2025-06-02 17:00,2.00"]
TUESDAY = ["a,3,2025-06-03 09:00,4.00"]
APPEND, BY_DAY = "delivery: append", "delivery: {replace: [shop, day]}"


@pytest.mark.heavy
@pytest.mark.parametrize(
    "again",
    [
        [line.replace("09:00", "08:00") for line in MONDAY],
        [line.replace("06-02", "06-09") for line in MONDAY],
        TUESDAY,
    ],
    ids=["in another zone", "with corrected dates", "further rows"],
)
def test_with_nothing_declared_a_second_file_is_refused_with_the_three_choices(make_project, again):
    project = shops(make_project, "")
    project.ingest(first := file(project, "first.csv", MONDAY))
    assert project.ingest(write(project, "copy.csv", first.read_bytes()))[0].status == "duplicate"
    with refused("file_rejected", "id: [FIELD", "delivery: append", "delivery: {replace:"):
        project.ingest(second := file(project, "second.csv", again))
    with refused("rejected_file"):
        total(project)
    project.ingest(second, replaces="first.csv", reason="a new export")
    assert total(project)[0] == len(again)


def test_a_declaration_lets_the_waiting_file_in(make_project):
    project = shops(make_project, "")
    with refused("file_rejected"):
        project.ingest(file(project, "in/1.csv", MONDAY), file(project, "in/2.csv", TUESDAY))
    edit(project, "dataset.yaml", "time: at", f"time: at\n    {APPEND}")
    assert [each.status for each in project.ingest(project.folder / "in")] == ["duplicate", "accepted"]
    assert total(project) == [3, 700]


@pytest.mark.heavy
@pytest.mark.parametrize("declared", [APPEND, BY_DAY, "id: [shop, receipt]"])
def test_two_shops_may_share_their_times_and_numbers(make_project, declared):
    project = shops(make_project, declared)
    for shop in "ab":
        project.ingest(file(project, f"{shop}/export.csv", [shop + line[1:] for line in MONDAY]))
    assert total(project) == [4, 600]


def test_an_id_of_several_fields_counts_once_and_can_be_retracted(make_project):
    project = shops(make_project, "id: [shop, receipt]")
    project.ingest(
        file(project, "1.csv", MONDAY), file(project, "2.csv", [MONDAY[1], "a/1,2,2025-06-02 09:00,8"])
    )
    project.retract("a/1", reason="a test sale")
    assert total(project) == [2, 1000]
    assert rows_of(project, "SELECT * FROM sales WHERE shop = 'a'") == [
        ["a", "2", "2025-06-02T16:00:00Z", 200]
    ]


def test_a_line_of_an_appended_file_can_be_retracted(make_project):
    project = shops(make_project, APPEND)
    project.ingest(file(project, "1.csv", [MONDAY[0], *MONDAY]))
    project.retract("d1:3", reason="rung up twice")
    assert total(project) == [2, 300]
    project.retract("d1:3", undo=True, reason="two sales after all")
    assert total(project) == [3, 400]


def test_a_rolling_export_adds_only_its_new_rows(make_project):
    project = shops(make_project, BY_DAY)
    first, second, third = (
        "a,1,2025-09-01 10:00,1.00",
        "a,2,2025-09-02 10:00,2.00",
        "a,3,2025-09-03 10:00,4.00",
    )
    project.ingest(file(project, "1.csv", [first, second]))
    assert total(project, "2025-09-02") == [1, 100]
    (receipt,) = project.ingest(file(project, "2.csv", [second, second, third]))
    assert (receipt.new_events, total(project)) == (2, [4, 900])
    assert not project.build("2025-09-02").new


@pytest.mark.heavy
def test_a_file_that_would_change_a_partition_shows_the_rows_and_replaces_no_others(make_project):
    project = shops(make_project, BY_DAY)
    project.ingest(file(project, "both.csv", MONDAY + TUESDAY))
    assert total(project) == [3, 700]
    with refused("file_rejected", "remove or change 1 row", "line 3 of both.csv", "pence=200") as caught:
        project.ingest(file(project, "monday.csv", [MONDAY[0], MONDAY[1].replace("2.00", "2.50")]))
    advice(project, caught)
    assert total(project) == [3, 750]
    assert project.ingest(project.folder / "both.csv")[0].status == "duplicate"
    project.retract_delivery("monday.csv", reason="the first was right")
    assert total(project) == [3, 700]
    assert project.verify(rebuild=True).problems == []


def test_a_partition_that_only_loses_rows_outdates_its_snapshots(make_project):
    project = shops(make_project, BY_DAY)
    project.ingest(file(project, "1.csv", MONDAY))
    assert total(project) == [2, 300]
    project.ingest(file(project, "2.csv", MONDAY[:1]), replaces="d1", reason="a void sale")
    assert total(project) == [1, 100]


def test_a_file_with_other_partitions_replaces_its_delivery_whole(make_project):
    project = shops(make_project, BY_DAY)
    project.ingest(file(project, "1.csv", MONDAY))
    project.ingest(
        file(project, "2.csv", [e.replace("06-02", "06-09") for e in MONDAY]), replaces="d1", reason="dates"
    )
    assert total(project) == [2, 300]


def test_a_corrected_export_with_ids_is_offered_as_a_replacement_only_if_nothing_is_lost(make_project):
    project = shops(make_project, "id: receipt")
    project.ingest(file(project, "1.csv", MONDAY + TUESDAY))
    moved = [line.replace("06-02", "06-01") for line in MONDAY]
    with refused("file_rejected", "retract 1") as caught:
        project.ingest(file(project, "part.csv", moved))
    assert "--replaces d1" not in caught.value.message
    with refused("file_rejected", "--replaces d1") as caught:
        project.ingest(file(project, "2.csv", moved + TUESDAY))
    advice(project, caught)
    assert (total(project, "2025-06-02"), total(project)) == ([2, 300], [3, 700])


@pytest.mark.parametrize("declared", [APPEND, BY_DAY])
def test_a_refused_file_is_settled_by_its_mended_form_and_not_by_another_day(make_project, declared):
    project = shops(make_project, declared)
    with refused("file_rejected"):
        project.ingest(file(project, "export.csv", [MONDAY[0], MONDAY[1] + "5"]))
    assert "dismiss r1" in project.ingest(file(project, "export.csv", TUESDAY * 2))[0].message
    with refused("rejected_file"):
        total(project)
    project.ingest(file(project, "mended.csv", MONDAY))
    assert total(project) == [4, 1100]


def test_a_file_without_readable_rows_is_settled_only_by_its_bytes_or_by_name(make_project):
    project = shops(make_project, APPEND)
    text = file(project, "1.csv", MONDAY).read_text()
    for broken in (text.replace("shop", "store"), text.replace("a,", "a,b,")):
        with refused("file_rejected"):
            project.ingest(write(project, "1.csv", broken))
    project.ingest(file(project, "1.csv", MONDAY))
    assert list(project.store.journal.history().open_rejections) == ["r2"]
    project.ingest(file(project, "2.csv", TUESDAY), replaces="r2", reason="exported again")
    assert total(project) == [3, 700]


def test_folders_give_a_field_and_tell_equal_files_apart(make_project):
    project = shops(make_project, APPEND)
    rows = {
        "shop": ["a", "New York"],
        "receipt": ["1"] * 2,
        "at": ["2025-06-02 09:00"] * 2,
        "pence": ["1.00"] * 2,
    }
    pq.write_to_dataset(pa.table(rows), folder := project.folder / "lake", partition_cols=["shop"])
    with refused("file_rejected", 'path: "shop={shop}/**/*"'):
        project.ingest(folder)
    edit(project, "dataset.yaml", "time: at", 'time: at\n    path: "shop={shop}/*"')
    assert [each.status for _ in range(2) for each in project.ingest(folder)] == ["accepted"] * 2 + [
        "duplicate"
    ] * 2
    assert (total(project), rows_of(project, "SELECT shop FROM sales ORDER BY 1")) == (
        [2, 200],
        [["New York"], ["a"]],
    )
    for name, rule in (("shop=b/1.csv", "path_differs"), ("1.csv", "wrong_path")):
        with refused("file_rejected", rule):
            project.ingest(file(project, name, MONDAY))


@pytest.mark.parametrize("whole", [True, False])
def test_a_file_that_ends_unlike_the_others_may_have_been_cut_off(make_project, whole):
    project = shops(make_project, APPEND)
    project.ingest(file(project, "1.csv", MONDAY))
    text = file(project, "2.csv", ["a,3,2025-06-03 09:00,12500"]).read_text()
    with refused("file_rejected", "unended_line", "may_be_unended") as caught:
        project.ingest(path := write(project, "2.csv", text[:-4]))
    with refused("rejected_file"):
        total(project)
    advice(project, caught) if whole else project.ingest(write(project, path.name, text))
    assert total(project) == [3, 300 + (1200 if whole else 1_250_000)]
    with refused("file_rejected", "unended_line"):
        project.ingest(write(project, "3.csv", text[:-3]))


def test_a_receipt_names_the_optional_columns_that_a_file_lacks(make_project):
    project = shops(make_project, APPEND)
    edit(
        project,
        "dataset.yaml",
        "      shop: text",
        "      shop: text\n      tip: {type: integer, optional: true}",
    )
    assert "no column for tip" in project.ingest(file(project, "1.csv", MONDAY))[0].message


@pytest.mark.heavy
@pytest.mark.parametrize("declared", [APPEND, BY_DAY])
def test_many_small_files_are_not_compared_in_pairs(make_project, monkeypatch, declared):
    project, opened = shops(make_project, declared), []
    read = event_log.read_parquet
    monkeypatch.setattr(
        event_log, "read_parquet", lambda paths: opened.extend(own := list(paths)) or read(own)
    )
    project.ingest(*(file(project, f"{n}.csv", [f"s{n}{line[1:]}" for line in MONDAY]) for n in range(30)))
    assert len(opened) <= 2 * 30
    assert total(project) == [60, 9000]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("id: receipt\n    delivery: append", "Remove one of the two"),
        ("delivery: merge", "Write `append`"),
        ("delivery: {replace: [store]}", "no field 'store'"),
        ('path: "{store}/*"', "no field 'store'"),
        ("overrides: [{fields: {pence: integer}}]", "`through` or `files`"),
        ("overrides: [{through: d1, fields: {pence: text}}]", "source's type, integer"),
        ("overrides: [{through: d1, lacks: at}]", "Every event needs 'at'"),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused(make_project, declared, message):
    with refused("bad_contract", message):
        make_project(CONTRACT.replace("DECLARED", declared)).contract()
