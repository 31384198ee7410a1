"""What a process keeps of one build's SQL must never show in another's."""

import duckdb
import pytest

from snapshot_builder.build.compiled import compiled
from snapshot_builder.build.sql.syntax import parse_select
from snapshot_builder.engine.database import connect_on_demand
from snapshot_builder.spec.emptied import with_emptied
from tests.projects import edit, refused


def test_equal_contracts_are_compiled_once_and_an_edit_anew(orders):
    first = compiled(orders.contract())
    assert compiled(orders.contract()) is first
    sql = (orders.folder / "tables" / "orders.sql").read_text()
    edit(orders, "tables/orders.sql", sql, f"-- edited\n{sql}")
    assert compiled(orders.contract()).declared.selects["orders"].sql.startswith("-- edited")
    assert not first.declared.selects["orders"].sql.startswith("-- edited")


def test_an_amended_contract_is_compiled_apart_although_its_digest_is_the_same(orders):
    contract = orders.contract()
    amended = with_emptied(contract, [{"orders": ["customer_id"]}])

    def checks_for_null(each):
        recipe = compiled(each).declared
        checks = {c.name: c.sql for stage in (*recipe.per_entity, recipe.whole) for c, _ in stage.checks}
        return '"customer_id" IS NULL' in checks["orders.values"]

    assert amended.digest == contract.digest
    assert (checks_for_null(contract), checks_for_null(amended)) == (True, False)


def test_the_host_programs_duckdb_settings_do_not_change_how_sql_is_read():
    def operator():
        return parse_select("SELECT 1 / 2", [], "a test").tree["select_list"][0]["function_name"]

    duckdb.execute("SET GLOBAL integer_division = true")
    try:
        assert operator() == "/"
    finally:
        duckdb.execute("RESET GLOBAL integer_division")


def test_a_database_on_demand_is_confined_explains_exhaustion_and_is_closed(tmp_path):
    (tmp_path / "outside.csv").write_text("a\n1\n")
    with refused("out_of_memory"), connect_on_demand(tmp_path / "a", tmp_path / "b", frugal=True) as database:
        with pytest.raises(duckdb.PermissionException):
            database.execute(f"FROM read_csv('{tmp_path}/outside.csv')")
        raise duckdb.OutOfMemoryException("no room")
    with pytest.raises(duckdb.ConnectionException):
        database.execute("SELECT 1")
