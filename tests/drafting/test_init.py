"""`init` as a command: its skeleton, its questions, and what it refuses."""

import io
import sys

import pytest

import stillframe
from tests.drafting.exports import folder_of
from tests.projects import rows_of, write


def test_the_skeleton_works_as_it_is(tmp_path, cli):
    assert cli(None, "init", tmp_path / "shop", "--time-zone", "Asia/Tokyo")[0] == 0
    with stillframe.open(tmp_path / "shop") as project:
        assert project.contract().time_zone == "Asia/Tokyo"
        path = write(
            project, "inbox/a.csv", "sale_id,customer_id,sold_at,amount\n1,C1,2025-03-01T09:00:00Z,2.50\n"
        )
        assert cli(project, "ingest", path.parent, "--as-of", "now", "--build", "latest")[0] == 0
        assert rows_of(project, "SELECT sale_id FROM orders") == [["1"]]


def test_a_terminal_is_asked_until_it_answers_and_anything_else_is_refused(tmp_path, cli, monkeypatch):
    path = folder_of(tmp_path, {"days.csv": "a,b\n01/02/2025,03/04/2025\n"}) / "days.csv"
    status, reply = cli(None, "init", tmp_path / "shop", "--from", path)
    assert (status, reply["options"][0]) == (1, "--set days.a.dates=day-first")
    monkeypatch.setattr(sys, "stdin", io.StringIO("what\nmonth-first\n"))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    status, printed = cli(None, "init", tmp_path / "shop", "--from", path, text=True)
    assert (status, printed.count("does not show the order")) == (0, 1)
    with stillframe.open(tmp_path / "shop") as project:
        assert rows_of(project, "SELECT a, b FROM days") == [["2025-01-02", "2025-03-04"]]


@pytest.mark.heavy
def test_a_project_may_lie_among_its_data(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(folder_of(tmp_path, {"t.csv": "id,n\n1,1\nTotal March 2025,1\n"}))
    status, reply = cli(None, "init", "shop", "--from", ".")
    assert (status, reply["rows"]) == (0, {"t": 1})
    folder_of(tmp_path, {"t.csv": "id,n\n1,1\n2,4\nTotal April 2025,5\n"})
    assert cli("shop", *reply["refresh"])[1]["rows"] == {"t": 2}


def test_wrong_places_and_settings_are_named(tmp_path, cli):
    folder = folder_of(tmp_path, {"notes.md": "None yet\n"})
    for target, words, code in (
        ("shop", [folder], "no_tables"),
        ("shop", [folder / "none.csv"], "no_such_file"),
        ("shop", [folder, "--set", "date=day-first"], "bad_setting"),
    ):
        assert cli(None, "init", tmp_path / target, "--from", *words)[1]["error"]["code"] == code
        assert not (tmp_path / target).exists()
