"""Random deliveries, corrections and contract edits give the rows that a plain model does.

At the end, a new project gets the last contract first and the files in another order, and must agree.
"""

import os
import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from snapshot_builder.engine.database import connect
from snapshot_builder.engine.event_log import EventLog, counted_rows
from stillframe import StillframeError
from tests.ingest.ledger_model import File, Model
from tests.projects import new_project, refused, rows_of, write

CUTOFF = "2025-01-05"
IDENTITIES = {
    "id": {"id": "id"},
    "append": {"delivery": "append"},
    "replace": {"delivery": {"replace": ["shop", "day"]}},
}
# In Tokyo, 05:00 is the day before in UTC.
ROWS = st.tuples(
    st.sampled_from("abcde"),
    st.sampled_from(["x", "x", "y"]),
    st.sampled_from(["2025-01-02 05:00", "2025-01-02 12:00", "2025-01-03 12:00"]),
    st.sampled_from(["1"] * 12 + ["02"] * 6 + ["many"]),
    st.sampled_from(["", "", "n"]),
)


def fields_for(zone=None, scale=False, notes=None):
    fields = {"at": {"type": "timestamp", "format": "%Y-%m-%d %H:%M", "zone": zone}} if zone else {}
    return fields | (
        {} if scale is False else {"amount": {"type": "integer", **({"scale": scale} if scale else {})}}
    )


def contract_for(model, overrides):
    notes = model.settings["notes"]
    fields = {"id": "text", "shop": "text", **fields_for(**model.settings)}
    source = {"time": "at", "calendar": "none", "overrides": overrides, **IDENTITIES[model.mode]}
    source |= (
        {"fields": fields | {"note": {"type": "text", "optional": True}}}
        if notes
        else {"fields": fields, "drop": "note"}
    )
    table = {
        "grain": "one event",
        "sql": f'SELECT id, shop, "at", amount, {"note" if notes else "NULL::VARCHAR AS note"} FROM log',
        "columns": {
            "id": "text",
            "shop": "text",
            "at": "timestamp",
            "amount": "integer",
            "note": {"type": "text", "nullable": True},
        },
    }
    return {
        "name": "m",
        "time_zone": "UTC",
        "daily_cutoff": "0:00",
        "scope": [],
        "sources": {"log": source},
        "tables": {"t": table},
    }


def save(project, name, rows, end=""):
    return write(
        project,
        name,
        "".join(f"{','.join(row)}\n" for row in [("id", "shop", "at", "amount", "note"), *rows]) + end,
    )


def published(project):
    project.ingest(complete_through=CUTOFF)
    return Counter(
        map(tuple, rows_of(project, "SELECT * FROM t", snapshot=project.build(CUTOFF).manifest.snapshot))
    )


def as_published(events):
    return Counter(
        {(*value[:2], f"{value[2].isoformat()}Z", *value[3:]): count for value, count in events.items()}
    )


class Deliveries(RuleBasedStateMachine):
    mode = project = None

    @initialize()
    def start(self):
        self.folder, self.model, self.overrides, self.names = (
            Path(tempfile.mkdtemp()),
            Model(self.mode),
            [],
            0,
        )
        self.project = new_project(self.folder / "first", contract_for(self.model, []))

    def deliver(self, rows, replaced=None):
        self.names += 1
        new = File(f"f{self.names}.csv", rows)
        expected = self.model.ingest(new, replaced)
        try:
            (receipt,) = self.project.ingest(
                save(self.project, new.name, rows), replaces=replaced and replaced.id, reason="r"
            )
            status, new.id = receipt.status, receipt.id
        except StillframeError as error:
            (status,) = [each["status"] for each in error.details.get("files", ())] or [error.code]
        assert status == expected
        for waiting in self.project.store.journal.history().open_rejections:
            with refused("rejected_file"):
                self.project.build(CUTOFF)
            self.project.dismiss(waiting, reason="r")

    def some_rows(self, data):
        """Rows that came before are far more telling than new ones."""
        earlier = data.draw(st.sampled_from(self.model.files)).rows if self.model.files else []
        kept = earlier if data.draw(st.booleans()) else [row for row in earlier if data.draw(st.booleans())]
        return [*kept, *data.draw(st.lists(ROWS, min_size=0 if kept else 1, max_size=2))]

    @rule(data=st.data())
    def ingest(self, data):
        self.deliver(self.some_rows(data))

    @precondition(lambda self: self.model.live)
    @rule(data=st.data())
    def replace(self, data):
        rows = self.some_rows(data)
        if all(row[3].isdecimal() for row in rows):
            self.deliver(rows, data.draw(st.sampled_from(self.model.live)))

    @precondition(lambda self: self.model.live)
    @rule(data=st.data())
    def retract_delivery(self, data):
        file = data.draw(st.sampled_from(self.model.live))
        self.project.retract_delivery(file.id, reason="r")
        file.counts = False

    @precondition(lambda self: self.mode != "replace" and self.model.events())
    @rule(data=st.data())
    def retract(self, data):
        lines = [
            (f, row)
            for f in self.model.live
            for row in range(len(f.rows))
            if not self.model.is_retracted(f, row)
        ]
        file, row = data.draw(st.sampled_from(lines))
        self.project.retract(self.event_id(file, row), reason="r")
        if self.mode == "id":
            self.model.retract(file.rows[row][0])
            # The product keeps the line that counted as the event's first.
            first = self.project.store.journal.history().retractions[-1].lines[0]
            self.model.retractions[-1].sort(key=lambda line: (line[0].id, line[1] + 2) != first[:2])
        else:
            self.model.retractions.append([(file, row)])

    def event_id(self, file, row):
        return file.rows[row][0] if self.mode == "id" else f"{file.id}:{row + 2}"

    @precondition(lambda self: self.model.retractions)
    @rule(data=st.data())
    def undo(self, data):
        retractions = self.model.retractions
        at = data.draw(st.integers(0, len(retractions) - 1))
        id = self.event_id(*retractions[at][0])
        form = sum(self.event_id(*lines[0]) == id for lines in retractions[: at + 1])
        undone = retractions.pop(at)
        if self.model.contradicts_itself():
            retractions.insert(at, undone)
            with refused("conflicting_event"):
                self.project.retract(id, undo=True, form=form, reason="r")
        else:
            self.project.retract(id, undo=True, form=form, reason="r")

    def write_contract(self):
        write(
            self.project,
            "dataset.yaml",
            yaml.safe_dump(contract_for(self.model, self.overrides), sort_keys=False),
        )

    @rule(setting=st.sampled_from(["zone", "scale", "notes"]), overrides=st.booleans())
    def edit(self, setting, overrides):
        model, project = self.model, self.project
        before, old = list(map(model.values, model.live)), model.settings[setting]
        choices = {"zone": ["UTC", "Asia/Tokyo"], "scale": [None, 2], "notes": [True, False]}[setting]
        model.settings[setting] = choices[1 - choices.index(old)]
        self.write_contract()
        files = [project.folder / file.name for file in model.files if setting == "notes" and not old]
        if setting != "notes" and before != list(map(model.values, model.live)):
            with refused("field_changed") as caught:
                project.build(CUTOFF)
            if overrides:
                self.overrides.append(caught.value.details["override"])
                self.write_contract()
                for file in model.files:
                    file.kept.setdefault(setting, old)
                project.follow_contract(project.contract())
                return
        try:
            project.ingest(*files, reread=True, reason="r")
            assert self.mode == "replace" or not model.contradicts_itself()
        except StillframeError as error:
            assert "contradict each other" in error.message and model.contradicts_itself()  # noqa: PT017, PT018
            model.settings[setting] = old
            self.write_contract()

    @precondition(lambda self: self.model.live)
    @rule()
    def build(self):
        assert published(self.project) == as_published(self.model.events())

    @invariant()
    def the_same_events_count(self):
        store, contract = self.project.store, self.project.contract()
        rows = EventLog(store, contract, "log").select(
            list(map(counted_rows, store.journal.history().deliveries_of("log")))
        )
        note = "note" if self.model.settings["notes"] else "NULL"
        with connect(self.folder) as database:
            found = database.execute(f'SELECT id, shop, "at", amount, {note} FROM ({rows})').fetchall()
        assert Counter(found) == self.model.events()

    def teardown(self):
        if self.project:
            try:
                if self.model.live and not sys.exception():
                    assert self.project.verify(rebuild=True).problems == []
                    assert (
                        self.published_afresh()
                        == published(self.project)
                        == as_published(self.model.events())
                    )
            finally:
                self.project.close()
                shutil.rmtree(self.folder)

    def published_afresh(self):
        model, files = self.model, self.model.live
        overrides = [{"files": file.name, "fields": fields_for(**file.kept)} for file in files if file.kept]
        if self.mode != "replace":
            random.Random(self.names).shuffle(files)
        with new_project(self.folder / "second", contract_for(model, overrides)) as project:
            for number, file in enumerate(files):
                rows = [each for row, each in enumerate(file.rows) if not model.is_retracted(file, row)]
                # Without their retracted lines, two files could have the same bytes.
                path = save(project, file.name, rows, "\n" * number)
                try:
                    project.ingest(path)
                except StillframeError as error:
                    project.ingest(
                        path, replaces=re.findall(r"--replaces (d[0-9]+)", error.message), reason="r"
                    )
            return published(project)


@pytest.mark.heavy
@pytest.mark.parametrize("mode", IDENTITIES)
@pytest.mark.parametrize("examples", [int(os.environ.get("STILLFRAME_TEST_EXAMPLES", 3))])
def test_any_history_agrees_with_the_model(mode, examples):
    run_state_machine_as_test(
        type("Machine", (Deliveries,), {"mode": mode}),
        settings=settings(
            max_examples=examples,
            stateful_step_count=25 if examples > 2 else 12,
            suppress_health_check=list(HealthCheck),
        ),
    )
