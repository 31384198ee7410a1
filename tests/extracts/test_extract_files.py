import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

import stillframe
from snapshot_builder.extracts import cutter, parts, sqlite_file
from tests.projects import CUTOFF, FIRST_ANSWER, edit, pending, rows_of, write


def cached(project):
    return sorted((project.state / "extracts").glob("*/*.sqlite"))


def opened(path):
    return closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY))


def schema(path):
    """Map each table to its columns and its key."""
    with opened(path) as database:
        listed = database.execute(
            "SELECT name, strict FROM pragma_table_list WHERE name NOT LIKE 'sqlite%'"
        ).fetchall()
        assert all(strict for _, strict in listed)
        columns = {
            name: database.execute(f"SELECT name, pk FROM pragma_table_info('{name}')").fetchall()
            for name, _ in listed
        }
    return {
        name: ([c for c, _ in own], [c for c, key in own if key])
        for name, own in columns.items()
        if name[0] != "_"
    }


def overwrite(path, content):
    path.chmod(0o600)
    path.write_bytes(content)


def test_an_export_is_strict_read_only_and_names_its_snapshot(built):
    path = built.folder / "out.sqlite"
    result = built.extract(user="sales-t1", out=path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o400
    assert schema(path).keys() == {"orders", "authorized_tenant_id", "authorized_customer_id"}
    assert schema(path)["orders"][1] == ["tenant_id", "order_id"]
    with opened(path) as database:
        assert database.execute("SELECT snapshot, cutoff FROM _stillframe").get == (result.snapshot, CUTOFF)
    assert built.audit.find(result.query_id).kind == "extract"


def test_the_bytes_hold_no_ungranted_value_or_name(built):
    def content(user):
        built.extract(user=user, out=built.folder / user)
        return (built.folder / user).read_bytes()

    hidden = {
        "support-t1": [b"O107", b"T1C3", b"T2O1", (50000).to_bytes(3)],
        "warehouse-t1": [b"promised_at", b"_cents", b"2026-09-10T04:00:00Z", (10000).to_bytes(2), b"T2O1"],
    }
    everything = content("auditor")
    for user, values in hidden.items():
        assert [value for value in values if value in content(user)] == []
        assert [value for value in values if value not in everything] == []


def test_a_query_gets_only_the_columns_it_needs_and_later_ones_reuse_them(built):
    rows_of(built, "SELECT status FROM orders", "support-t1")
    rows_of(built, "SELECT count(*) FROM orders", "support-t1")
    (path,) = cached(built)
    assert schema(path) == {"orders": (["tenant_id", "order_id", "status"], ["tenant_id", "order_id"])}


def test_a_key_that_is_granted_in_part_is_not_declared_and_does_not_order_the_rows(built):
    edit(built, "policy.yaml", 'tables: {orders: "*"}', "tables: {order_lines: [line_id, ordered_qty]}")
    quantities = rows_of(built, "SELECT * FROM order_lines", "sales-t1")
    assert quantities == sorted(quantities)
    assert schema(cached(built)[0]) == {"order_lines": (["line_id", "ordered_qty"], [])}
    # Listing the customers would reveal a column that this role lacks.
    assert built.query("SELECT * FROM authorized_customer_id", user="sales-t1").rows is None


def test_a_revocation_holds_from_the_next_request(built):
    assert pending(built) == FIRST_ANSWER
    edit(built, "policy.yaml", "[C1, C2]", "[C3, C2]")
    assert [row[0] for row in pending(built)] == ["C2", "C3"]
    write(built, "policy.yaml", "users: [")
    assert built.query("SELECT 1", user="auditor").outcome == "denied"


def test_a_damaged_or_swapped_cache_file_is_cut_afresh(built):
    sql = "SELECT count(*), max(order_id) FROM orders"
    rows_of(built, sql, "auditor")
    (wider,) = cached(built)
    assert rows_of(built, sql, "support-t1") == [[6, "O106"]]
    (own,) = set(cached(built)) - {wider}
    for content in (own.read_bytes().replace(b"O106", b"O999"), wider.read_bytes(), b""):
        overwrite(own, content)
        assert rows_of(built, sql, "support-t1") == [[6, "O106"]]
    own.unlink()
    for suffix in (".sqlite", ".json"):
        wider.with_suffix(suffix).rename(own.with_name(wider.name).with_suffix(suffix))
    assert rows_of(built, sql, "support-t1") == [[6, "O106"]]


def test_a_damaged_snapshot_is_missing_data(built):
    path = built.store.objects.checked_path(built.snapshots.find().manifest.tables["orders"].parts[0])
    overwrite(path, path.read_bytes().replace(b"C3", b"C1"))
    result = built.query("SELECT count(*) FROM orders", user="support-t1")
    assert (result.outcome, result.rows, result.snapshot) == (
        "missing_data",
        None,
        "orders-20260908-shanghai-v1",
    )


@pytest.mark.heavy
def test_the_cache_stays_within_its_size_and_huge_grants_work(built):
    customers = ", ".join(f"X{number}" for number in range(100_000))
    edit(built, "policy.yaml", "[C1, C2]", f"[C1, {customers}, C2]")
    write(built, "stillframe.toml", "[limits]\nextract_cache_mib = 3")
    with stillframe.open(built.folder) as project:
        assert pending(project) == FIRST_ANSWER
        assert rows_of(project, "SELECT count(*) FROM authorized_customer_id", "support-t1") == [[100_002]]
        assert rows_of(
            project,
            "SELECT count(*) FROM orders JOIN authorized_customer_id USING (tenant_id, customer_id)",
            "support-t1",
        ) == [[6]]
    assert 0 < sum(path.stat().st_size for path in cached(built)) <= 3 * 2**20


def test_requests_at_once_share_one_cut(built, monkeypatch):
    cuts, cut = [], cutter.cut
    monkeypatch.setattr(cutter, "cut", lambda *arguments: cuts.append(1) or cut(*arguments))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: pending(built), range(6))) == [FIRST_ANSWER] * 6
    assert len(cuts) == 1


@pytest.mark.parametrize("fewest_to_batch", [1, 10**6])
def test_every_type_arrives_intact(fewest_to_batch, make_project, monkeypatch):
    monkeypatch.setattr(sqlite_file, "_FEWEST_ROWS_TO_BATCH", fewest_to_batch)
    sql = """
        SELECT n AS "select", CASE WHEN n > 0 THEN repeat('é''', n % 3) END AS "a ""b", n / 4 AS r, n % 2 = 0 AS b,
               DATE '1999-12-31' + n::INT AS d, "at" + to_seconds(n) AS t, repeat('x', n % 2)::BLOB AS x
        FROM log, range(100) AS numbers(n)"""
    types = {
        "select": "integer",
        'a "b': "text",
        "r": "real",
        "b": "boolean",
        "d": "date",
        "t": "timestamp",
        "x": "blob",
    }
    columns = {name: {"type": type, "nullable": True} for name, type in types.items()}
    source = {"time": "at", "calendar": "none", "fields": {"at": "timestamp"}}
    project = make_project(
        {"name": "n", "time_zone": "UTC", "daily_cutoff": "0:00", "scope": [], "sources": {"log": source},
         "tables": {"all types": {"grain": "a number", "sql": sql, "columns": columns}}}
    )  # fmt: skip
    project.ingest(write(project, "log.csv", "at\n2026-01-01T23:59:00Z\n"), complete_through="2026-01-02")
    project.build("2026-01-02")
    rows = rows_of(project, 'SELECT * FROM "all types" ORDER BY 1')
    assert [row[:4] + row[6:] for row in rows] == [
        [n, "é'" * (n % 3) if n else None, n / 4, 1 - n % 2, b"x" * (n % 2)] for n in range(100)
    ]
    assert rows[61][4:6] == ["2000-03-01", "2026-01-02T00:00:01Z"]


@pytest.mark.heavy
def test_a_warm_query_imports_no_data_library(built):
    pending(built)
    script = (
        "import sys; from stillframe.cli.main import run; status = run(sys.argv[1:]);"
        "sys.exit(status or sorted({'dagster', 'duckdb', 'pyarrow'} & sys.modules.keys()) or 0)"
    )
    words = ["-p", str(built.folder), "query", "SELECT count(*) FROM orders", "--as", "support-t1"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_parts_kept_in_memory_stay_within_their_limit(built, monkeypatch):
    tables = built.snapshots.find().manifest.tables
    one, other = (tables[name].parts[0] for name in ("orders", "order_lines"))
    kept, reads = parts.Parts(built.store.objects), []
    read = built.store.objects.read_parquet
    monkeypatch.setattr(built.store.objects, "read_parquet", lambda file: reads.append(file) or read(file))
    monkeypatch.setattr(parts, "_KEPT_BYTES", kept.open(one, [0]).size_bytes * 1.5)
    for part in (one, other, other, one):
        kept.open(part, [0])
    assert reads == [one, other, one]


@pytest.mark.parametrize("user", ["auditor", "support-t1"])
def test_the_planners_statistics_are_those_that_sqlite_would_count(built, tmp_path, user):
    built.extract(user=user, out=tmp_path / "extract")
    with closing(apsw.Connection(":memory:")) as copy:
        copy.deserialize("main", (tmp_path / "extract").read_bytes())
        statistics = "SELECT tbl, idx, stat FROM sqlite_stat1 ORDER BY 1"
        written = copy.execute(statistics).fetchall()
        assert written == copy.execute(f"ANALYZE; {statistics}").fetchall()
    assert len(written) == 5
