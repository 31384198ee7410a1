from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snapshot_builder.ingest.deduplicate.ids import overlap_groups
from tests.projects import (
    BAD,
    CUTOFF,
    EVENTS,
    FIRST_ANSWER,
    LATE,
    LATE_ANSWER,
    NEXT_CUTOFF,
    events_file,
    pending,
    refused,
    write,
)

E010 = "E010,line_shipped,2026-09-03T06:00:00Z,T1,O101,,,,1,,,3"
SHIPMENT = "E300,line_shipped,2026-09-08T05:00:00Z,T1,O102,,,,1,,,1"


def rebuilt(project):
    return pending(project, snapshot=project.build(CUTOFF).manifest.snapshot)


def test_the_same_file_or_event_counts_once(built):
    again, repeat = built.ingest(EVENTS, events_file(built, "repeat.csv", E010, E010.replace(",3", ",3.0")))
    assert (again.status, repeat.new_events, repeat.repeated_events) == ("duplicate", 0, 2)
    assert not built.build(CUTOFF).new


def test_one_id_with_two_contents_is_refused_and_other_files_are_kept(built):
    conflict = events_file(built, "conflict.csv", SHIPMENT, E010[:-1] + "2")
    with refused("file_rejected", "E010", "shipped_qty 2", "line 11 of events.csv", "retract E010") as caught:
        built.ingest(conflict, LATE)
    assert [receipt["status"] for receipt in caught.value.details["files"]] == ["rejected", "accepted"]
    with refused("rejected_file", "conflict.csv"):
        built.build(CUTOFF)
    built.dismiss("conflict.csv", reason="sent in error")
    assert rebuilt(built) == LATE_ANSWER


def test_a_refused_file_does_not_make_later_files_conflict(orders):
    first = events_file(orders, "a.csv", SHIPMENT, E010, E010[:-1] + "2")
    with refused("file_rejected") as caught:
        orders.ingest(first, events_file(orders, "b.csv", SHIPMENT[:-1] + "2"))
    assert [receipt["status"] for receipt in caught.value.details["files"]] == ["rejected", "accepted"]


def test_a_refused_file_blocks_only_the_cutoffs_it_could_affect(built):
    with refused("file_rejected"):
        built.ingest(events_file(built, "bad.csv", SHIPMENT + ".5"))
    assert not built.build(CUTOFF).new
    with refused("rejected_file", "stillframe dismiss bad.csv"):
        built.build(NEXT_CUTOFF)


def test_an_unreadable_time_could_affect_any_cutoff(built):
    with refused("file_rejected", "every cutoff"):
        built.ingest(events_file(built, "bad.csv", SHIPMENT.replace("T05", " 05")))
    with refused("rejected_file"):
        built.build(CUTOFF)


def test_a_refused_file_waits_for_all_of_its_events(built):
    with refused("file_rejected"):
        built.ingest(BAD)
    built.ingest(events_file(built, "bad.csv", "E201,line_shipped,2026-09-07T03:00:00Z,T1,O102,,,,1,,,1"))
    with refused("rejected_file"):
        built.build(CUTOFF)
    (receipt,) = built.ingest(
        events_file(built, "rest.csv", "E202,line_shipped,2026-09-07T04:00:00Z,T1,O106,,,,1,,,1")
    )
    assert "no longer blocks" in receipt.message
    assert rebuilt(built) == [["C1", 2, 9, 6000], ["C2", 1, 1, 2000]]


def test_a_row_that_could_not_be_read_is_waited_for_too(orders):
    text = EVENTS.read_text()
    with refused("file_rejected", "ragged_row"):
        orders.ingest(write(orders, "first.csv", text.replace(E010, "E010,line_shipped")))
    orders.ingest(write(orders, "without.csv", text.replace(E010 + "\n", "")))
    with refused("rejected_file"):
        orders.build(CUTOFF)
    orders.ingest(EVENTS)
    assert rebuilt(orders) == FIRST_ANSWER


def test_a_file_with_a_wrong_header_is_settled_by_its_mended_form(orders):
    with refused("file_rejected"):
        orders.ingest(write(orders, "events.csv", EVENTS.read_text().replace("order_id", "order", 1)))
    orders.ingest(LATE)
    with refused("rejected_file"):
        orders.build(CUTOFF)
    orders.ingest(EVENTS)
    assert rebuilt(orders) == LATE_ANSWER


def test_a_dismissed_file_is_refused_again_but_blocks_nothing(built):
    for _ in range(2):
        with refused("file_rejected"):
            built.ingest(BAD)
    assert built.dismiss(BAD, reason="a test") == ["r1"]
    with refused("file_rejected"):
        built.ingest(BAD)
    assert not built.build(CUTOFF).new


def test_a_retracted_event_stays_so_and_its_corrected_form_counts(built):
    built.retract("E010", reason="keyed in wrongly")
    assert rebuilt(built)[0] == ["C1", 2, 13, 8500]
    assert built.ingest(events_file(built, "again.csv", E010))[0].new_events == 0
    built.ingest(events_file(built, "corrected.csv", E010[:-1] + "2"))
    assert rebuilt(built)[0] == ["C1", 2, 11, 7500]
    assert pending(built, snapshot="orders-20260908-shanghai-v1") == FIRST_ANSWER


def test_retracting_an_event_after_the_cutoff_changes_nothing_before_it(built):
    built.retract("E026", reason="never shipped")
    assert not built.build(CUTOFF).new


@pytest.mark.heavy
def test_a_retracted_delivery_stays_so_but_other_deliveries_keep_their_events(built):
    built.ingest(LATE)
    built.retract_delivery("late.csv", reason="another company's")
    resaved = write(built, "resaved.csv", LATE.read_text().replace("\n", "\r\n"))
    assert [receipt.status for receipt in built.ingest(LATE, resaved)] == ["retracted"] * 2
    assert rebuilt(built) == FIRST_ANSWER

    built.ingest(write(built, "all.csv", EVENTS.read_text() + SHIPMENT + "\n"))
    built.retract("E010", reason="wrong")
    built.retract_delivery("d1", reason="superseded")
    assert rebuilt(built)[0] == ["C1", 2, 13, 8500]


def test_a_refused_replacement_replaces_nothing(built):
    with refused("file_rejected"):
        built.ingest(BAD, replaces="events.csv", reason="a new export")
    built.dismiss("bad.csv", reason="not the export")
    assert not built.build(CUTOFF).new
    corrected = write(built, "new.csv", EVENTS.read_text().replace(E010, E010[:-1] + "2"))
    built.ingest(corrected, replaces="events.csv", reason="a new export")
    assert rebuilt(built)[0] == ["C1", 2, 11, 7500]


def test_an_old_file_that_comes_again_does_not_settle_its_correction(built):
    write(built, "inbox/events-fixed.csv", EVENTS.read_text().replace(E010, E010[:-1] + "2"))
    with refused("file_rejected"):
        built.ingest(built.folder / "inbox")
    built.ingest(EVENTS)
    with refused("rejected_file", "events-fixed.csv"):
        built.build(CUTOFF)


def test_the_events_of_a_retracted_delivery_do_not_come_back_inside_another(built):
    built.ingest(LATE)
    built.retract_delivery("late.csv", reason="another company's")
    cumulative = write(built, "all.csv", LATE.read_text() + SHIPMENT + "\n")
    with refused("file_rejected", "taken back with late.csv", "--replaces d2"):
        built.ingest(cumulative)
    built.ingest(cumulative, replaces="d2", reason="ours after all")
    assert rebuilt(built) == LATE_ANSWER


@given(st.lists(st.none() | st.tuples(st.integers(0, 30), st.integers(0, 6)).map(lambda r: (r[0], sum(r)))))
def test_id_ranges_that_overlap_are_always_compared(ranges):
    groups = overlap_groups(ranges)
    for (one, a), (other, b) in combinations(zip(ranges, groups, strict=True), 2):
        if one and other and one[0] <= other[1] and other[0] <= one[1]:
            assert a == b
    assert len(set(overlap_groups([(1, 2), (3, 4), None]))) == 3
