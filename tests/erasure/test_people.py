"""Erasing people: nothing of theirs is left, all else is as it was, and nothing brings them back."""

import shutil

import pytest

import stillframe
from tests.erasure.shop import (
    CONTRACT,
    DAY_2,
    FIRST,
    NAMES,
    SECOND,
    SUBJECTS,
    assert_sound,
    deliver_others,
    events,
    in_state,
)
from tests.projects import edit, refused, rows_of, write


@pytest.fixture(scope="module")
def after(filled, tmp_path_factory):
    folder = shutil.copytree(filled[0], tmp_path_factory.mktemp("erased") / "shop")
    with stillframe.open(folder) as project:
        heads = project.audit.verify().head, project.store.journal.history().digests
        # A server that is running has the old rows in its caches, and holds a chain of the audit log.
        assert rows_of(project, NAMES) == [["Zoë Canary"]]
        with stillframe.open(folder) as operator:
            receipt = operator.erase("customer", "C1", "C404", reason="asked by Zoë Canary", apply=True)
        assert rows_of(project, NAMES)[0][0].startswith("erased-")
    return folder, receipt, heads


@pytest.fixture
def erased(after, tmp_path):
    with stillframe.open(shutil.copytree(after[0], tmp_path / "shop")) as project:
        yield project


@pytest.mark.heavy
def test_without_apply_nothing_changes(shop, cli):
    before = in_state(shop)
    places = {name.split("/")[0] + ("/journal" if "journal/" in name else "") for name in before}
    assert places == {"store", "store/journal", "audit", "extracts", "rejected"}
    status, text = cli(shop, "erase", "customer", "C1", "--reason", "asked", text=True)
    assert status == 0
    assert "Would erase 1 customer id" in text
    assert "canary" not in text.lower()
    assert in_state(shop) == before


@pytest.mark.heavy
def test_no_byte_has_a_canary_and_both_chains_hold(erased, after):
    _, receipt, (audit_head, digests) = after
    assert in_state(erased) == []
    assert in_state(erased, ["stays street"])
    assert_sound(erased)
    assert erased.audit.verify(audit_head).problems == []
    assert erased.store.journal.history().digests[: len(digests)] == digests
    assert (receipt.ids, receipt.not_found, len(receipt.snapshots)) == (1, ["C404"], 3)
    assert [each.kind for each in erased.audit_records(user="owner")].count("erasure") == 1
    steps = erased.describe("shop-20250303-utc-v1").corrections
    assert (steps[-1].what, steps[-1].reason) == ("1 customer id erased", "asked by ##########")


def test_totals_replay_and_an_answer_that_held_the_person_says_why_it_differs(erased, asked):
    replays = {name: erased.replay(id, user="owner") for name, id in asked.items()}
    assert replays["total"].rows == [["C1", 10], ["C2", 20]]
    assert [name for name, each in replays.items() if each.matches] == ["total", "other"]
    told = [
        name
        for name, each in replays.items()
        if "erased" in {n.code for n in [*each.notices, each.error] if n}
    ]
    assert told == ["names", "old", "series", "literal", "bound"]
    assert rows_of(erased, "SELECT born, address FROM orders WHERE order_id LIKE 'o%' ORDER BY order_id") == [
        [None, replays["names"].rows[0][0]],
        ["1980-01-01", "2 Stays Street"],
    ]
    # The replay has restored the pruned snapshot.
    assert in_state(erased) == []


@pytest.mark.heavy
def test_files_that_come_again_count_once_and_bring_nothing_back(erased):
    again = [*erased.ingest(events(erased, "again", [*SECOND, *FIRST])), *deliver_others(erased, "again-")]
    assert [each.new_events for each in again] == [0] * 4
    later = [
        "e9,shipped,2025-03-03T12:00:00Z,o9,,,,,9 Canary Lane,",
        "e8,placed,2025-03-03T11:00:00Z,o9,A,C1,Zoë Canary,17.05.1931,,5",
    ]
    erased.ingest(events(erased, "later-1", later[:1]), events(erased, "later-2", later[1:]))
    assert erased.ingest(events(erased, "later-3", [later[0], FIRST[1]]))[0].new_events == 0
    unreadable = [
        "e10,placed,2025-03-04T11:00:00Z,C1,Zoë Canary",
        "e11,placed,2025-03-04T11:00:00Z,o11,C1,,Zoe Canary,,5,",
    ]
    with refused("file_rejected"):
        erased.ingest(events(erased, "broken", unreadable))
    erased.dismiss("events-broken.csv", reason="a test")
    erased.build("2025-03-04")
    assert rows_of(erased, "SELECT sum(amount) FROM orders WHERE customer_id = 'C1'") == [[15]]
    assert in_state(erased) == []


@pytest.mark.heavy
def test_reading_again_brings_nothing_back(erased):
    files = [erased.folder / name for name in ("events-1.csv", "parcels-1.csv", "accounts-1.jsonl")]
    edit(erased, "dataset.yaml", "amount: integer}\n    types", "amount: {type: integer, min: 0}}\n    types")
    edit(erased, "dataset.yaml", "signer: {type: text,", "signer: {type: text, nulls: [none],")
    edit(
        erased,
        "dataset.yaml",
        "fields: {id: text, phone: text,",
        "fields: {id: text, phone: {type: text, trim: true},",
    )
    erased.build(DAY_2)
    assert in_state(erased) == []
    erased.ingest(*files, reread=True, reason="to be sure")
    erased.retract("e5", undo=True, reason="she did order it")
    erased.build_stale()
    assert in_state(erased) == []
    assert_sound(erased)


@pytest.mark.heavy
def test_a_second_erasure_builds_on_the_first(erased, asked):
    assert erased.erase("customer", "C1", reason="again", apply=True).entry is None
    erased.query("SELECT 'Bob Stays', 'Other 7'", user="owner")
    erased.erase("customer", ["C2"], reason="Bob Stays, a friend of Other 7", apply=True)
    erased.erase("customer", [f"D{number}" for number in range(5000)], reason="all of them", apply=True)
    assert in_state(erased, ["canary", "stays", "other 7"]) == []
    assert erased.replay(asked["total"], user="owner").matches
    with stillframe.open(erased.folder) as fresh:
        assert_sound(fresh)


def test_text_that_no_erasure_vouches_for_is_damage(erased):
    (chain,) = (path for path in erased.audit.folder.glob("*.jsonl") if b"####" in path.read_bytes())
    chain.write_bytes(chain.read_bytes().replace(b"####", b"#!!#", 1))
    assert [each.code for each in erased.audit.verify().problems] == ["record_edited"]
    entry = next(p for p in sorted(erased.state.glob("store/journal/*")) if b'"redacted"' in p.read_bytes())
    entry.chmod(0o600)
    entry.write_bytes(entry.read_bytes().replace(b"####", b"#!!#", 1))
    with refused("damaged_store", entry.name):
        erased.verify()


def test_subjects_are_no_part_of_the_digest(shop):
    digest = shop.contract().digest
    write(shop, "dataset.yaml", CONTRACT)
    assert shop.contract().digest == digest
    with refused("unknown_subject", "subjects"):
        shop.erase("customer", "C1", reason="asked")


def test_an_id_that_nothing_names_is_refused(shop):
    with refused("unknown_id", "'c1'"):
        shop.erase("customer", "c1", reason="asked", apply=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("crm.people", "crm.peple", "Did you mean 'crm.people'"),
        ("personal: signer", "personal: signers", "Did you mean 'signer'"),
        ("[name, born,", "[order_id, born,", "identifies or places events"),
        ("events: {id: customer_id", "events: {id: born", "Make it text or integer"),
    ],
)
def test_a_wrong_declaration_says_what_to_mend(make_project, old, new, message):
    with refused("bad_contract", message):
        make_project(CONTRACT + SUBJECTS.replace(old, new)).contract()
