"""Erasing from what the first release stored."""

import hmac
import shutil
from pathlib import Path

import pytest

import stillframe
from tests.erasure.shop import assert_sound, in_state
from tests.projects import write

STORED = Path(__file__).parent.parent / "stored"


def opened(name, tmp_path, subjects):
    folder = shutil.copytree(STORED / name, tmp_path / "stored")
    (folder / "state").rename(folder / ".stillframe")
    project = stillframe.open(folder)
    write(project, "dataset.yaml", f"{(folder / 'dataset.yaml').read_text()}\nsubjects: {subjects}\n")
    return project


def replays(project):
    answered = [record for record in project.audit_records(user="auditor") if record.result_digest]
    return [project.replay(record.query_id, user="auditor") for record in answered]


@pytest.mark.heavy
def test_every_kind_of_source_and_correction(tmp_path, monkeypatch):
    monkeypatch.delenv("STILLFRAME_MASK_KEY", raising=False)
    subjects = """{
        customer: {sale_events: {id: email, personal: email}, crm.customers: {id: email, personal: email}},
        maker: {stock: {id: id, personal: note}}}"""
    with opened("format-1-corrections", tmp_path, subjects) as project:
        mask = hmac.digest((project.state / "mask.key").read_bytes(), b"ann@example.com", "sha256")[:16].hex()
        assert in_state(project, [mask])
        project.erase("customer", "ann@example.com", reason="asked", apply=True)
        project.erase("maker", 1, reason="asked", apply=True)
        assert in_state(project, [mask, "bolts"]) == []
        assert_sound(project)
        assert project.audit.verify((project.folder / "head").read_text()).problems == []
        for each in replays(project):
            assert each.matches != ("erased" in [notice.code for notice in each.notices])
        project.ingest(project.folder / "delivered/sales-2025-03-01.csv", reread=True, reason="for its cells")
        assert in_state(project, [mask]) == []


@pytest.mark.heavy
def test_an_id_that_is_a_scope(tmp_path):
    subjects = "{customer: {events: {id: customer_id, personal: customer_id}}}"
    with opened("format-1", tmp_path, subjects) as project:
        assert in_state(project, ["'c2'"])
        project.erase("customer", "C2", reason="asked", apply=True)
        assert in_state(project, ["'c2'", '"c2"']) == []
        assert_sound(project)
        assert project.audit.verify((project.folder / "head").read_text()).problems == []
