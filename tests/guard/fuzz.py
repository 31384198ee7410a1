"""Fuzz the guard: python -m tests.guard.fuzz SECONDS [SEED]

It splices and mutates the titled cases. A fault is a traceback, a slow check, SQL that SQLite runs and the
guard calls invalid, accepted SQL whose edited form gives other rows or column names, or a probe that does not run
or meets other rows than its query.
"""

import random
import re
import sys
import time
import traceback
from collections import Counter

import apsw

from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from query_runtime.guard.rewrite.microseconds import WIDENING
from query_runtime.sandbox.protocol import Failure
from snapshot_builder.spec.errors import Invalid, StillframeError
from tests.guard.catalogs import HERE, catalog_for, read_yaml
from tests.guard.databases import as_multiset, columns_of_extract, database_of, run, sample_rows

# Several times what the budget allows on a busy machine, and far below what unbounded work takes.
SLOWEST_SECONDS = 10
# An overflow check can raise, make SQLite look up a collation that it had no need of, or add depth.
# SQLite takes no HAVING where the only aggregate is within a window function.
_EDIT_ERRORS = "integer overflow|no such collation|Expression tree|HAVING clause on a non-agg"
_PIECE = re.compile(r"""'[^']*'|"[^"]*"|:?\w+|[<>=|!]+|\S""")
_EXTRAS = r"""( ) , . * + - / % || ~ & < = ; ' " ` [ ] /* */ -- \ ? :p 0 1 2.5 1e999 9223372036854775807 x'' é
    NULL NOT AND OR IS IN AS ON ALL END CASE WHEN THEN ELSE LEFT JOIN NATURAL USING UNION VALUES SELECT FROM
    WITH DISTINCT OVER FILTER WINDOW ROWS LIKE ESCAPE COLLATE nocase BETWEEN EXISTS CAST LIMIT OFFSET DESC
    ISNULL true sum() max() coalesce() strftime() substr() date() iif() "open" orders.*"""
_WRAPPERS = [
    *("({})", "-{}", "{} + 1", "{} * :p", "NOT {}", "abs({})", "sum({})", "coalesce({}, 0)", "(SELECT {})"),
    *(
        "{} COLLATE nocase",
        "CASE WHEN 1 THEN {} END",
        "{} IN (1, 2)",
        "{} ISNULL",
        "CAST({} AS INT)",
        "{} /**/",
    ),
]
_FRAMES = ["SELECT * FROM ({})", "WITH f AS ({}) SELECT * FROM f, f g", "SELECT EXISTS ({})", "{0} UNION {0}"]
_FRAMES += [
    "WITH f AS ({}) SELECT * FROM f NATURAL JOIN f g",
    "SELECT * FROM ({0}) UNION ALL SELECT * FROM ({0})",
]


def seeds():
    return [
        (title.partition("@")[2] or "support-t1", sql)
        for path in sorted((HERE / "cases").glob("*.yaml"))
        for cases in read_yaml(path).values()
        for title, sql in cases.items()
    ]


def mutate(chance, sql, other):
    pieces, spare = _PIECE.findall(sql) or [""], _PIECE.findall(other) or [""]
    for _ in range(chance.choice([1, 1, 1, 2, 3, 6])):
        at, start = chance.randrange(len(pieces) or 1), chance.randrange(len(spare))
        end = at + chance.choice([1, 1, 1, 2, 3, 5])
        match chance.randrange(8):
            case 0:
                pieces[at:end] = []
            case 1:
                pieces[at : chance.choice([at, end])] = [chance.choice(_EXTRAS.split())]
            case 2:
                pieces[at : chance.choice([at, end])] = spare[start : start + chance.randint(1, 8)]
            case 3:
                pieces[at:end] = pieces[at:end] * chance.choice([2] * 20 + [10, 70, 400])
            case 4:
                pieces = [chance.choice(_FRAMES).format(" ".join(pieces))]
            case _:
                pieces[at:end] = [chance.choice(_WRAPPERS).format(" ".join(pieces[at:end]))]
    text = " ".join(pieces)
    return re.sub(r" ?([(),*+.]) ?", r"\1", text) if chance.random() < 0.3 else text


def attempt(connection, sql):
    """Run SQL for a bounded number of steps, and return its names and rows, or the error."""
    connection.set_progress_handler(lambda: True, 200_000)
    try:
        names, rows = run(connection, sql)
    except Exception as error:
        return error
    return names, as_multiset(rows)


def refused_on_purpose(error, sql):
    """Whether docs/sql.md says that this is refused though SQLite would run it."""
    has_reason = re.search(r'"|rowid|\bWITH\b|\bWINDOW\b|\(\s*\)|\b(AND|OR)\b|;', sql, re.IGNORECASE)
    return (
        error.code in ("placeholder_style", "integer_overflow")
        or (error.code != "syntax" and has_reason)
        or any(
            advice in error.message
            for advice in ("Only numbers", "Put brackets", "Name the value", "is empty", "no ::")
        )
    )


def fault_in(sql, catalog, rows, whole, seen):
    started = time.process_time()
    try:
        checked = check_query(sql, catalog, allow=frozenset(ALLOWABLE_RULES), has_window=":start" in sql)
        checked.check_values(dict.fromkeys(checked.parameters, 1))
    except StillframeError as error:
        checked = error
    except Exception:
        return traceback.format_exc()
    if (seconds := time.process_time() - started) > SLOWEST_SECONDS:
        return f"took {seconds:.1f} s"
    seen[checked.outcome.value if isinstance(checked, StillframeError) else "accepted"] += 1
    if isinstance(checked, StillframeError):
        is_suspect = isinstance(checked, Invalid) and not refused_on_purpose(checked, sql)
        return f"refused: {checked}" if is_suspect and isinstance(attempt(whole, sql), tuple) else None
    if isinstance(expected := attempt(whole, sql), Exception):
        return None
    # From the sixth column of one name in a subquery on, SQLite draws the suffix at random.
    if any(column.name.endswith(":5") for column in checked.columns):
        return None
    seen["compared"] += 1
    found = attempt(database_of(catalog, rows, checked.reads), checked.sql)
    if isinstance(found, apsw.InterruptError) or re.match(_EDIT_ERRORS, str(found)):
        return None
    # Widened timestamps are meant to compare otherwise, so only the columns must agree.
    if WIDENING[0] in checked.sql and isinstance(found, tuple):
        found = found[0], expected[1]
    if found != expected or [column.name for column in checked.columns] != expected[0]:
        return (
            f"edited to {checked.sql}\n{checked.columns}\ngave {str(found)[:300]}, not {str(expected)[:300]}"
        )
    return fault_in_probes(checked, catalog, rows, seen)


def fault_in_probes(checked, catalog, rows, seen):
    connection = database_of(catalog, rows, columns_of_extract(checked, catalog))
    expected = attempt(connection, checked.sql)
    for probe in checked.probes:
        seen["probes"] += 1
        found = attempt(connection, probe.sql)
        if isinstance(found, Failure | apsw.InterruptError) or re.match(_EDIT_ERRORS, str(found)):
            continue
        is_copy = not probe.sql.startswith("SELECT refuse")
        if isinstance(found, Exception) or (is_copy and found[1] != expected[1]):
            return f"probed as {probe.sql}\ngave {str(found)[:300]}"
    return None


def fuzz(seconds, seed):
    """Return the faults found, as (SQL, description), and a count of each outcome."""
    chance, corpus, faults, seen, worlds = random.Random(seed), seeds(), [], Counter(), {}
    for user in {user for user, _ in corpus}:
        rows = sample_rows(catalog_for(user))
        whole = database_of(catalog_for(user), rows)
        whole.execute("PRAGMA query_only = ON")
        whole.limit(apsw.SQLITE_LIMIT_ATTACHED, 0)
        worlds[user] = catalog_for(user), rows, whole
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        user, sql = chance.choice(corpus)
        sql = mutate(chance, sql, chance.choice(corpus)[1])
        compared_before = seen["compared"]
        if fault := fault_in(sql, *worlds[user], seen):
            faults.append((sql, fault))
        elif seen["compared"] > compared_before and len(sql) < 500 and chance.random() < 0.05:
            # Mutants that still run breed on, so that a long run reaches further from the seeds.
            corpus.append((user, sql))
    return faults, seen


if __name__ == "__main__":
    found_faults, outcomes = fuzz(float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else time.time_ns())
    for faulty_sql, description in sorted(found_faults, key=lambda fault: len(fault[0]))[:40]:
        print(faulty_sql[:1000], description[-1000:], sep="\n  ", end="\n\n")
    print(f"{len(found_faults)} faults; {dict(outcomes)}")
    sys.exit(bool(found_faults))
