"""A store in SeaweedFS, shared by project folders that have nothing else in common."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import stillframe
from query_runtime.audit import sharing
from snapshot_builder.build import layers, publish
from snapshot_builder.history import prune
from snapshot_builder.store import sweeps
from tests.projects import (
    CUTOFF,
    EVENTS,
    FIRST_ANSWER,
    LATE,
    LATE_ANSWER,
    NEXT_CUTOFF,
    WINDOW,
    edit,
    pending,
    refused,
)
from tests.servers import V1, V2

pytestmark = pytest.mark.heavy
IMPATIENT = "[s3]\ntimeout_seconds = 0.5"


def built(project):
    project.ingest(EVENTS)
    project.build(CUTOFF)
    return project


def is_put_of(request, folder):
    return request.command == "PUT" and f"/{folder}/" in request.path


def test_a_second_folder_answers_and_replays_the_first_ones_query(machine):
    builder, server = built(machine("builder")), machine("server")
    many = ", ".join(f"C{number}" for number in [1, 2, *range(100, 400)])
    edit(builder, "policy.yaml", "[C1, C2]", f"[{many}]")
    words = ["report", "pending_shipments", "--as=support-t1", f"--window={WINDOW}", "--json"]
    first = json.loads(
        subprocess.check_output([sys.executable, "-m", "stillframe", "-p", builder.folder, *words])
    )

    assert pending(server) == first["rows"] == FIRST_ANSWER
    replay = server.replay(first["query_id"], user="auditor")
    assert (replay.matches, replay.scope) == (True, first["scope"])
    builder.ingest(LATE)
    builder.build(CUTOFF)
    assert pending(server) == LATE_ANSWER
    assert server.verify(rebuild=True).problems == []
    checked = server.audit.verify()
    assert (checked.records, checked.chains, checked.problems) == (4, 2, [])


def test_a_server_fetches_only_the_parts_that_a_grant_needs(machine, proxy, monkeypatch):
    monkeypatch.setattr(layers, "PART_ROWS", 1)
    parts = built(machine("builder")).snapshots.find().manifest.tables["orders"].parts
    proxy.requests.clear()
    assert machine("server").query("SELECT count(*) FROM orders", user="support-t2").rows == [[1]]
    fetched = [path.rpartition("/")[2] for _, path in proxy.requests if path.endswith(".parquet")]
    assert fetched == [f"{part.sha256}.parquet" for part in parts if part.first_scope[0] == "T2"]


def test_records_reach_the_store_within_seconds_and_outlast_its_outage(machine, proxy, monkeypatch):
    monkeypatch.setattr(sharing, "SECONDS_BETWEEN_SENDS", 0.05)
    first, second = built(machine("first", IMPATIENT)), machine("second")
    proxy.meddle = lambda request, send: (403, [], b"") if is_put_of(request, "audit") else send()
    query_id = first.query("SELECT 1", user="support-t1").query_id
    time.sleep(0.3)
    assert second.audit.find(query_id) is None
    proxy.meddle = lambda request, send: send()
    assert any(second.audit.find(query_id) or time.sleep(0.1) for _ in range(100))


def test_a_copied_folder_does_not_lose_either_copys_records(machine, tmp_path):
    first = built(machine("first"))
    ids = [first.query("SELECT 0", user="auditor").query_id]
    first.close()
    shutil.copytree(first.folder, tmp_path / "copy")
    for folder in (first.folder, tmp_path / "copy", first.folder, tmp_path / "copy"):
        with stillframe.open(folder) as project:
            ids.append(project.query("SELECT 1", user="auditor").query_id)
    for reader in (machine("third"), first):
        assert [record.query_id for record in reader.audit.records()] == ids[::-1]
        assert reader.audit.verify().problems == []
    with stillframe.open(tmp_path / "copy") as copy:
        assert copy.audit.verify(first.audit.verify().head) == first.audit.verify()


def test_a_request_against_another_store_leaves_no_gap_in_this_ones_log(machine, monkeypatch):
    first, address = built(machine("first")), os.environ["STILLFRAME_STORE"]
    for each in (address, f"{address}-typo", address):
        monkeypatch.setenv("STILLFRAME_STORE", each)
        with stillframe.open(first.folder) as project:
            project.query("SELECT 1", user="auditor")
    checked = machine("second").audit.verify()
    assert (checked.records, checked.problems) == (3, [])


def test_records_that_the_bucket_has_lost_are_reported_by_all_who_had_them(machine):
    writer, reader = built(machine("writer")), machine("reader")
    writer.query("SELECT 1", user="auditor")
    writer.audit.close()
    assert reader.audit.verify().records == 1
    reader.store.storage.clear("audit")
    assert [[each.code for each in p.audit.verify().problems] for p in (writer, reader)] == [
        ["store_differs"]
    ] * 2


@pytest.mark.parametrize("new_prefix", [False, True])
def test_after_a_restore_the_machines_send_what_the_backup_lacks(machine, monkeypatch, cli, new_prefix):
    kept, lost, reader = built(machine("kept")), machine("lost"), machine("reader")
    storage = kept.store.storage

    def one_piece_each():
        for project in (kept, lost):
            project.query("SELECT 1", user="auditor")
            project.audit.close()

    one_piece_each()
    backup = {
        f"{f}/{n}": storage.read(f"{f}/{n}")
        for f in ("journal", "objects", "audit")
        for n in storage.sizes(f)
    }
    one_piece_each()
    one_piece_each()
    before = reader.audit.verify()
    storage.clear("audit")
    if new_prefix:
        monkeypatch.setenv("STILLFRAME_STORE", f"{storage.address}-2")
    with stillframe.open(kept.folder) as kept, stillframe.open(reader.folder) as reader:
        for key, content in backup.items():
            kept.store.storage.create(key, content)
        kept.query("SELECT 2", user="auditor")
        kept.audit.close()
        assert [cli(reader, "audit", "send")[1]["sent_bytes"] > 0 for _ in range(2)] == [True, False]
        for project in (machine("fresh"), kept, reader):
            checked = project.audit.verify(before.head)
            assert (checked.records, checked.problems) == (7, [])


def test_racing_publishers_make_one_version(machine, proxy):
    racers = [machine(f"racer{number}") for number in range(4)]
    racers[0].ingest(EVENTS)
    together = threading.Barrier(len(racers))

    def at_the_same_moment(request, send):
        if is_put_of(request, "journal"):
            together.wait(30)
        return send()

    proxy.meddle = at_the_same_moment
    with ThreadPoolExecutor(len(racers)) as pool:
        results = list(pool.map(lambda project: project.build(CUTOFF), racers))
    assert sorted((each.manifest.snapshot, each.new) for each in results) == [(V1, False)] * 3 + [(V1, True)]
    assert len({each.manifest_sha256 for each in results}) == 1
    assert machine("reader").verify(rebuild=True).problems == []


def test_a_commit_whose_reply_is_lost_is_made_once(machine, proxy):
    project, lost = built(machine("only")), []

    def losing_a_reply(request, send):
        reply = send()
        if is_put_of(request, "journal") and not lost:
            lost.append(reply)
            return 500, [], b""
        return reply

    proxy.meddle = losing_a_reply
    project.retract("E024", reason="wrong")
    assert (len(lost), project.store.journal.history().position) == (1, 3)


def test_a_store_that_ignores_create_only_puts_is_refused(machine, proxy, cli):
    def ignoring(request, send):
        reply = send()
        return (200, [("ETag", '"1"')], b"") if reply[0] == 412 else reply

    proxy.meddle, project = ignoring, machine("only")
    assert cli(project, "check")[1]["error"]["code"] == "store_not_safe"
    with refused("store_not_safe"):
        project.ingest(EVENTS)
    assert project.store.storage.sizes("journal") == project.store.objects.sizes() == {}


def test_passing_failures_are_tried_again_and_lasting_ones_are_an_error(machine, proxy, monkeypatch, cli):
    seen = set()

    def failing_once(request, send):
        is_new = (request.command, request.path) not in seen
        seen.add((request.command, request.path))
        return (503, [], b"") if is_new else send()

    proxy.meddle = failing_once
    project = built(machine("only", IMPATIENT))
    assert pending(project) == FIRST_ANSWER
    for trouble in (lambda *_: (500, [], b""), lambda *_: time.sleep(1) or (500, [], b"")):
        proxy.meddle = trouble
        result = project.query("SELECT 1", user="auditor")
        assert (result.outcome, result.error.code) == ("not_completed", "store_unavailable")
    proxy.meddle = lambda request, send: send()
    monkeypatch.setenv("STILLFRAME_STORE", "s3://absent/orders")
    assert cli(project, "snapshots", "list")[1]["error"]["code"] == "no_such_bucket"


def test_a_damaged_copy_is_fetched_again_but_a_damaged_object_is_found(machine):
    project = built(machine("only"))
    for path in (project.state / "bucket" / "objects").glob("*.parquet"):
        path.write_bytes(b"rotten")
    project.build(NEXT_CUTOFF)
    part = project.snapshots.find(name=V1).manifest.tables["orders"].parts[0]
    project.store.storage._store.put(f"objects/{part.sha256}.parquet", b"rotten")
    assert [V1 in problem.snapshots for problem in project.verify().problems] == [True]


def test_local_copies_stay_within_their_limit(machine):
    project = built(machine("only", "[s3]\ncache_mib = 0"))
    assert (list((project.state / "bucket" / "objects").iterdir()), pending(project)) == ([], FIRST_ANSWER)


def test_a_build_never_commits_what_another_machine_prunes_meanwhile(machine, monkeypatch):
    builder, pruner, commit = built(machine("builder")), machine("pruner"), publish._publish

    def prune_first(*arguments):
        monkeypatch.setattr(publish, "_publish", commit)
        edit(pruner, "dataset.yaml", "The seller.", "The shop.")
        edit(pruner, "tables/order_lines.sql", "    line_id,\n", "    line_id + 1 AS line_id,\n")
        pruner.build("2026-09-09T02:00:00Z")
        assert pruner.prune(apply=True, keep_cutoffs=1).files > 0
        return commit(*arguments)

    monkeypatch.setattr(publish, "_publish", prune_first)
    with refused("pruned_meanwhile"):
        builder.build("2026-09-08T02:00:00Z")
    builder.build("2026-09-08T02:00:00Z")
    assert pruner.verify(rebuild=True).problems == []


def test_a_prune_that_was_stopped_holds_its_files_until_it_lapses(machine, monkeypatch):
    project = built(machine("only"))
    project.ingest(LATE)
    edit(project, "tables/order_lines.sql", "    line_id,\n", "    line_id + 1 AS line_id,\n")
    assert project.build(CUTOFF).manifest.snapshot == V2
    with monkeypatch.context() as patch:
        patch.setattr(type(project.store.objects), "delete", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            project.prune(apply=True, keep_versions=1)
    with refused("pruned_meanwhile"):
        project.restore(V1)
    with refused("busy"):
        prune.prune(project.store, project.settings.retention, apply=True)
    monkeypatch.setattr(sweeps, "LAPSES_AFTER", timedelta(0))
    assert project.restore(V1)
    assert project.verify(rebuild=True).problems == []


def test_a_store_that_stops_in_mid_upload_leaves_no_partial_snapshot(machine, proxy, s3, monkeypatch):
    monkeypatch.setattr(layers, "PART_ROWS", 1)
    project, uploads = machine("only", IMPATIENT), iter(range(1000))
    project.ingest(EVENTS)

    def stopping(request, send):
        if is_put_of(request, "objects") and next(uploads) == 9:
            s3.kill()
        return send()

    proxy.meddle = stopping
    with refused("store_unavailable", "run this again"):
        project.build(CUTOFF)
    s3.start()
    reader = machine("reader")
    assert (reader.snapshots.published(), reader.verify().problems) == ([], [])
    project.build(CUTOFF)
    assert (pending(reader), reader.verify(rebuild=True).problems) == (FIRST_ANSWER, [])
