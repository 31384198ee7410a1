"""What a record's words may reveal is fixed when it is written, and judged against the reader's grant today."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from query_runtime.ask.model.language_model import Completion
from query_runtime.audit.log import AuditLog, new_query_id
from query_runtime.audit.record import AuditRecord
from snapshot_builder.spec.time import now
from stillframe.exports import write_csv
from stillframe.service import auditing, downloads
from tests.history.branches import (
    ALL_ROWS,
    CUTOFF,
    MERGED,
    V1,
    V2,
    codes,
    contract,
    deliver,
    refusal,
    set_contract,
    set_policy,
)
from tests.projects import refused

QUOTING_B = "SELECT count(*) FROM t WHERE amt <> 777 AND amt <> :other"


def log_of(project, user):
    return auditing.search(project, user, auditing.AuditSearch()).records


def words_in(project, user):
    shown = [{**record, "at": None, "query_id": None, "replay_of": None} for record in log_of(project, user)]
    return [record for record in shown if record["sql"] or record["parameters"] or record["result_digest"]]


@pytest.mark.parametrize("since", [None, ("reader", "A")], ids=["removed", "narrowed"])
def test_a_wide_users_words_stay_withheld_whatever_becomes_of_the_user(shop, since):
    project = shop()
    asked = project.query(QUOTING_B, user="wide", params={"other": 777}, narrow={"branch": "A"})
    set_policy(project, wide=since)
    replayed = project.replay(asked.query_id, user="audit-a")
    assert (replayed.matches, replayed.sql, replayed.parameters) == (True, None, {})
    assert (len(log_of(project, "audit-a")), words_in(project, "audit-a")) == (2, [])
    assert "B" not in repr([(each["grants"], each["author_grants"]) for each in log_of(project, "audit-a")])
    assert log_of(project, "owner")[-1]["sql"] == QUOTING_B


def test_a_narrowed_auditor_loses_the_words_of_their_own_replays(shop):
    project = shop()
    project.replay(project.query(QUOTING_B, user="b", params={"other": 777}).query_id, user="audit-both")
    assert len(words_in(project, "audit-both")) == 2
    set_policy(project, **{"audit-both": ("auditor", "A")})
    (own,) = log_of(project, "audit-both")
    assert (words_in(project, "audit-both"), own["row_count"], own["words_withheld"]) == ([], None, True)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("sql", "options"),
    [
        ("SELECT 777 AS theirs, count(*) FROM t", {}),
        ("SELECT x FROM (SELECT amt + :other AS x FROM t)", {"params": {"other": 777}}),
        ("SELECT CASE WHEN amt > 0 THEN 777 END FROM t", {}),
        ("SELECT column1 FROM t, (VALUES (777))", {}),
        ("SELECT id FROM t AS x777", {"explain": True}),
        ("SELECT round(777, 2) FROM t", {}),
        ("SELECT amt * 777, 1 FROM t", {}),
        ("SELECT lag(amt, 1, 7) OVER (ORDER BY id) FROM t", {}),
        ("SELECT printf('%d B', amt) FROM t", {}),
        ("SELECT date('2026-07-07', '+1 day') FROM t", {}),
    ],
)
def test_a_replay_does_not_return_withheld_words_as_rows(shop, sql, options):
    project = shop()
    asked = project.query(sql, user="wide", narrow={"branch": "A"}, **options)
    assert refusal(project.replay(asked.query_id, user="audit-a")) == ("denied", "rows_quote_words")
    assert project.replay(asked.query_id, user="owner").matches


@pytest.mark.parametrize(
    "outputs",
    [
        "round(avg(amt), 2), printf('%.2f', sum(amt) / 100.0), group_concat(branch, ', ')",
        "round(100.0 * amt / sum(amt) OVER (), 1), ntile(4) OVER (ORDER BY id), branch || '-' || id",
        "strftime('%Y-%m-01', ts), substr(ts, 1, 7), date(ts, 'start of month', '-1 day')",
        "(unixepoch(:cutoff_utc) - unixepoch(ts)) / 86400.0, sum(amt = 777) AS x777",
    ],
)
def test_the_constants_of_everyday_sql_quote_nothing(shop, outputs):
    project = shop()
    asked = project.query(f"SELECT {outputs} FROM t WHERE amt <> 777", user="wide", narrow={"branch": "A"})
    replayed = project.replay(asked.query_id, user="audit-a")
    assert (replayed.matches, replayed.rows, replayed.sql) == (True, asked.rows, None)
    assert "777" not in repr((replayed.columns, replayed.notices))


def test_words_written_under_a_scope_that_was_mended_since_are_withheld(shop):
    project = shop(contract(sql=MERGED))
    project.query(QUOTING_B, user="a", params={"other": 777})
    assert len(words_in(project, "audit-a")) == 1
    set_contract(project, contract())
    assert [len(words_in(project, user)) for user in ("audit-a", "a", "owner")] == [0, 1, 1]


def test_an_auditor_sees_the_feedback_and_denials_of_users_within_their_grant(shop):
    project = shop()
    for user in ("a", "b", "wide", "nobody"):
        project.mark_wrong(
            project.query(ALL_ROWS, user=user).query_id, user=user, comment=f"{user} doubts it"
        )
        project.query(ALL_ROWS, user=user, narrow={"branch": "C" if user != "wide" else []})
    assert [
        (each["user"], each["outcome"], each["comment"] or each["sql"]) for each in log_of(project, "audit-a")
    ] == [
        ("a", "denied", ALL_ROWS),
        ("a", "ok", "a doubts it"),
        ("a", "ok", ALL_ROWS),
    ]


def test_paging_gives_each_record_once_while_others_write(shop):
    project, chance = shop(), random.Random(7)
    logs = [AuditLog(project.audit.folder) for _ in range(3)]

    def append(number):
        # Requests reach their chains in another order than they ended in, and some end at the same time.
        at = now().replace(microsecond=0) - timedelta(seconds=chance.randrange(3))
        record = AuditRecord(
            query_id=new_query_id(), at=at, user="ab"[number % 2], kind="query", outcome="ok"
        )
        logs[number % 3].append(record)
        return record

    with ThreadPoolExecutor(10) as pool:
        written = list(pool.map(append, range(150)))
    for user, own in (("owner", written), ("b", written[1::2])):
        found, wanted = [], auditing.AuditSearch(limit=7)
        while wanted:
            page = auditing.search(project, user, wanted)
            found += [each["query_id"] for each in page.records]
            append(0)
            wanted = page.next and auditing.AuditSearch(limit=7, before=page.next)
        assert sorted(found) == sorted(record.query_id for record in own)
    with refused("bad_request"):
        auditing.search(project, "owner", auditing.AuditSearch(before="c~half"))
    for log in logs:
        log.close()


def test_a_questions_notices_are_in_its_record_its_replay_and_its_export(built):
    question = "Pending shipments over 50 yuan for 2026-09-01..2026-09-07"
    answer = built.ask(question, user="support-t1", answers={"report": "pending_shipments"})
    (ignored,) = [notice for notice in answer.notices if notice.code == "words_ignored"]
    replayed = built.replay(answer.query_id, user="support-t1")
    assert ignored in built.audit.find(answer.query_id).notices
    assert ignored in built.replay(replayed.query_id, user="support-t1").notices
    exported = downloads.export(built, "support-t1", downloads.Exporting(query_id=answer.query_id))
    write_csv(answer, direct := io.BytesIO())
    with exported.content as content:
        content.seek(0)
        assert all(b"words_ignored" in each for each in (content.read(), direct.getvalue()))


def test_what_is_noticed_after_the_rows_is_on_record_too(built):
    class Model:
        name = "fixed"

        def complete(self, *_, **__):
            return Completion("SELECT count(*) FROM orders", 1)

    answer = built.ask("How many orders?", user="support-t1", model=Model(), candidates=2)
    assert "candidates_agree" in codes(built.replay(answer.query_id, user="support-t1"))


def causes_for(project, user):
    found = auditing.compare(project, user, auditing.Comparing(before=V1, after=V2)).causes
    return [(step.what, step.reason) for step in found]


@pytest.mark.heavy
def test_a_caller_gets_the_causes_that_lie_within_their_grant(shop):
    project = shop()
    project.retract(2, reason="B's till was wrong")
    project.retract(1, reason="mixed up with B's 777")
    deliver(project, "late-a.csv", (3, "A", 1))
    deliver(project, "late-b.csv", (4, "B", 1))
    deliver(project, "mixed.csv", (5, "A", 1), (6, "B", 1))
    project.build(CUTOFF)

    assert causes_for(project, "owner") == [(step.what, step.reason) for step in project.diff(V1, V2).causes]
    assert len(causes_for(project, "owner")) == 5
    own = [
        ("event 1 of events retracted", None),
        ("late-a.csv (d2): 1 new of 1 in events", None),
        ("a delivery to events", None),
    ]
    assert causes_for(project, "audit-a") == causes_for(project, "a") == own
    set_policy(project, a=("no-amounts", "A"))
    assert causes_for(project, "a") == [
        ("a retraction in events", None),
        *[("a delivery to events", None)] * 2,
    ]


def test_the_options_of_a_failed_request_are_words_too(shop, cli):
    project = shop()
    project.query(ALL_ROWS, user="both", allow=["B has 777!"])
    project.replay("B has 777!", user="both")
    assert repr(list(project.audit_records(user="both"))).count("777!") == 2
    set_policy(project, both=("reader", "A"))
    assert "777!" not in repr(list(project.audit_records(user="both")))
