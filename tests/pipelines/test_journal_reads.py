"""What loading the definitions, and a tick of the sensor, read of the journal."""

import shutil

import dagster as dg
import pytest
from stillframe.dagster.project_definitions import project_definitions

import stillframe
from snapshot_builder.store.disk import Disk
from stillframe.dagster import stillframe_definitions, stillframe_partitions
from tests.pipelines.test_frames import APPEND, SALES, sales
from tests.projects import refused


@pytest.fixture
def entries_read(monkeypatch):
    numbers, read = set(), Disk.read

    def counting(disk, key):
        numbers.update([int(key[8:18])] if key.startswith("journal/") else [])
        return read(disk, key)

    monkeypatch.setattr(Disk, "read", counting)
    return numbers


@pytest.fixture
def till(make_project):
    project = make_project(SALES.replace("DECLARED", APPEND))
    project.ingest(sales((1, 4, 10)))
    state(project, 5, 6, 7)
    return project


def state(project, *days):
    for day in days:
        project.ingest(complete_through=f"2025-03-{day:02}")


def resumed(project):
    with stillframe.open(project.folder) as other:
        other.store.journal.resume(project.state / "checkpoint" / "journal")
        return other.store.journal.history().entries


def test_loading_reads_no_entry_and_a_tick_only_the_last_known_and_the_new(till, instance, entries_read):
    def tick():
        """Nothing of an earlier tick is kept in memory, as in a new process."""
        entries_read.clear()
        repository = project_definitions(till.folder).get_repository_def()
        stillframe_definitions(till.folder)
        assert entries_read == set()
        with dg.build_sensor_context(instance, repository_def=repository) as context:
            requests = repository.get_sensor_def("inbox").evaluate_tick(context).run_requests
        return sorted(entries_read), [each.partition_key[-2:] for each in requests]

    assert tick() == ([1, 2, 3, 4], ["04", "05", "06", "07"])
    assert tick() == ([4], ["04", "05", "06", "07"])
    till.build("2025-03-04")
    state(till, 8)
    assert tick() == ([4, 5, 6], ["05", "06", "07", "08"])
    assert tick()[0] == [6]


def test_the_partitions_start_with_the_data_and_before_any_early_enough(make_project):
    project = make_project(SALES.replace("DECLARED", APPEND))
    assert stillframe_partitions(project.folder).get_first_partition_key() == "2000-01-01"
    for day in (4, 2):
        project.ingest(sales((day, day, 10)))
        assert stillframe_partitions(project.folder).get_first_partition_key() == f"2025-03-0{day}"


def test_a_checkpoint_that_does_not_fit_the_store_is_made_anew(till, make_project):
    checkpoint, true = till.state / "checkpoint" / "journal", resumed(till)
    whole, other = checkpoint.read_bytes(), make_project(SALES.replace("DECLARED", APPEND))
    other.ingest(sales((2, 4, 20)))
    resumed(other)
    lines = whole.splitlines(keepends=True)
    for wrong in (
        whole[:-9],
        whole.replace(b"2025-03-06", b"2025-03-26"),
        whole.replace(b"2025-03-06", b"2025-03-26").replace(b"}}\n", b',"redacted":true}}\n'),
        b"".join([lines[0], *lines[2:]]),
        (other.state / "checkpoint" / "journal").read_bytes(),
    ):
        checkpoint.write_bytes(wrong)
        assert (wrong != whole, resumed(till), checkpoint.read_bytes()) == (True, true, whole)


def test_a_checkpoint_hides_no_loss_from_the_sensor_and_no_damage_from_a_run(till, tmp_path):
    resumed(till)
    journal = till.store.disk.root / "journal"
    shutil.move(journal / "0000000004.json", tmp_path)
    assert len(resumed(till)) == 3
    shutil.move(tmp_path / "0000000004.json", journal)
    (journal / "0000000002.json").unlink()
    with stillframe.open(till.folder) as again, refused("damaged_store", "0000000002"):
        again.build("2025-03-05")
