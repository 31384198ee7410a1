import json

import pytest

from query_runtime.audit.chain import make_line, read_link
from query_runtime.audit.index import ENTRY
from snapshot_builder.spec.errors import Invalid


@pytest.fixture
def records(append):
    return [append(sql=f"SELECT {n}") for n in range(1, 5)]


@pytest.fixture
def chain(records, log, folder):
    log.close()
    (chain,) = folder.glob("*.jsonl")
    return chain


def rewrite(chain, change):
    chain.write_bytes(b"".join(change(chain.read_bytes().splitlines(keepends=True))))


def problems(log, head=None):
    return [(problem.code, problem.record) for problem in log.verify(head).problems]


def resealed(line):
    link = read_link(line)
    return make_line(link.number, link.previous, json.dumps(link.record | {"user": "bob"}).encode())[1]


def test_a_sound_log_verifies_against_every_earlier_head(log, other_log, append):
    heads = []
    for writer in (log, log, other_log, log):
        heads.append(log.verify().head)
        append(writer)
    assert len(set(heads)) == 4
    for head in heads:
        verification = log.verify(head)
        assert (verification.records, verification.chains, verification.problems) == (4, 2, [])


def test_an_edited_record_is_named_and_never_returned(log, records, chain):
    chain.write_bytes(chain.read_bytes().replace(b"SELECT 2", b"SELECT 7"))
    (problem,) = log.verify().problems
    assert (problem.code, problem.file, problem.record) == ("record_edited", chain.name, 2)
    assert log.find(records[1].query_id) is None
    assert list(log.records()) == [records[3], records[2], records[0]]


def test_a_flip_of_any_byte_is_found(log, append, folder):
    append(), append()
    (chain,) = folder.glob("*.jsonl")
    sound = chain.read_bytes()
    with chain.open("r+b", buffering=0) as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr("query_runtime.audit.verification.sync", lambda descriptor: None)
        for position, byte in enumerate(sound):
            file.seek(0)
            file.write(sound[:position] + bytes([byte ^ 1 << position % 8]) + sound[position + 1 :])
            assert problems(log), position


@pytest.mark.parametrize(
    ("change", "first_bad"),
    [
        pytest.param(lambda lines: lines[1:], 1, id="first removed"),
        pytest.param(lambda lines: lines[:1] + lines[2:], 2, id="middle removed"),
        pytest.param(lambda lines: [lines[0], lines[2], lines[1], lines[3]], 2, id="reordered"),
        pytest.param(lambda lines: lines + lines[-1:], 5, id="repeated"),
        pytest.param(lambda lines: [lines[0], resealed(lines[1]), *lines[2:]], 3, id="given a new digest"),
    ],
)
def test_a_broken_chain_is_found(log, chain, change, first_bad):
    rewrite(chain, change)
    assert problems(log)[0] == ("chain_broken", first_bad)


def test_a_renamed_chain_is_found(log, chain):
    chain.rename(chain.with_stem("0" * 16))
    assert problems(log) == [("chain_broken", 1)]


@pytest.mark.parametrize(
    ("tamper", "code"),
    [
        pytest.param(lambda chain: rewrite(chain, lambda lines: lines[:2]), "tail_removed", id="tail"),
        pytest.param(
            lambda chain: chain.write_bytes(chain.read_bytes()[:-9]), "tail_removed", id="as if torn"
        ),
        pytest.param(
            lambda chain: rewrite(chain, lambda lines: [*lines[:3], resealed(lines[3])]),
            "tail_removed",
            id="last rewritten",
        ),
        pytest.param(lambda chain: chain.unlink(), "chain_removed", id="chain"),
    ],
)
def test_a_head_finds_what_was_removed_even_after_more_records(log, chain, append, tamper, code):
    head = log.verify().head
    tamper(chain)
    assert problems(log, head) == [(code, 4)]
    for _ in range(5):
        append()
    assert problems(log, head) == [(code, 4)]


@pytest.mark.parametrize("ending", [b"x\n", b"}x"])
def test_a_damaged_last_record_is_kept_as_evidence_and_recording_goes_on(log, chain, append, ending):
    damaged = chain.read_bytes()[:-2] + ending
    chain.write_bytes(damaged)
    record = append()
    assert log.find(record.query_id) == record
    assert chain.read_bytes() == damaged
    assert problems(log) == [("record_edited", 4)]


@pytest.mark.parametrize("tamper", [lambda path: path.unlink(), lambda path: path.write_text('[{"n": "*"}]')])
def test_a_stored_grant_is_covered(log, append, folder, tamper):
    record = append(grants=[{"n": list(range(1000))}])
    tamper(*(folder / "attachments").iterdir())
    assert problems(log) == [("attachment_damaged", 1)]
    assert log.find(record.query_id) is None


def test_an_index_that_hides_a_record_is_found(log, chain):
    index = chain.with_suffix(".index")
    index.write_bytes(index.read_bytes()[ENTRY.size :])
    assert problems(log) == [("index_wrong", None)]


def test_a_head_copied_in_part_is_invalid(log, other_log, append):
    append(log), append(other_log)
    head = log.verify().head
    for part in ("", head[:-1], head.rpartition(",")[0]):
        with pytest.raises(Invalid, match="not a head"):
            log.verify(part)
