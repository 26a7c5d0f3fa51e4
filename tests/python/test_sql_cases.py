"""The cases of the tables that pypaimon wrote, through SQL. DuckDB and numpy gave the answers."""

import json

import pytest

import lakesift
from sql_support import column, connect, queries, warehouse_of_samples
from support import EVERY, TABLES, cases_of

NAMES = sorted(path.name.removesuffix(".cases.json") for path in TABLES.glob("*.cases.json"))


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return warehouse_of_samples(tmp_path_factory.mktemp("warehouse"))


def each_case(warehouse, name):
    """Yields a session at the case's snapshot, the start of its call, its filter and the case."""
    connection = connect(warehouse, **{"lakesift.exact": "true"})
    for case in cases_of(name):
        connection.sql(f"SET 'paimon.scan.snapshot-id' = '{case['snapshot'] or ''}'")
        connection.sql(f"SET 'paimon.scan.tag-name' = '{case['tag'] or ''}'")
        table = lakesift.open(TABLES / name, snapshot=case["snapshot"], tag=case["tag"])
        vectors = table.explain(case["vector"]).to_dict()["column"]
        yield connection, f"vector_search('db.{name}', '{vectors}'", case["where"] or "true", case


@pytest.mark.parametrize("form", ["string", "array", "lateral", "view", "row_ids"])
@pytest.mark.parametrize("name", NAMES)
def test_exact_answer(warehouse, name, form):
    for connection, call, where, case in each_case(warehouse, name):
        vector, k = json.dumps(case["vector"]), case["k"]
        source = f"{call}, '{vector}', {k})"
        if form == "array":
            source = f"{call}, {vector}, {k})"
        if form == "lateral":
            connection.register("q", queries(case["vector"]))
            source = f"q CROSS JOIN LATERAL {call}, q.vec, {k}) r"
        if form == "row_ids":
            where = f"({where}) OR id % 2 = 2"
        query = f"SELECT id, _score FROM {source} WHERE {where}"
        if form == "view":
            connection.sql(f"CREATE OR REPLACE VIEW found AS {query}")
            query = "SELECT * FROM found"
        found = connection.sql(query)
        assert column(found) == case["ids"], where
        assert found["_score"].to_pylist() == pytest.approx(case["scores"], rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_scans_and_default_searches_agree_with_python(warehouse, name):
    for connection, call, where, case in each_case(warehouse, name):
        table = lakesift.open(TABLES / name, snapshot=case["snapshot"], tag=case["tag"])
        expected = table.scan(where=where, select=["id"]).read_all()
        scanned = connection.sql(f"SELECT id FROM db.{name} WHERE {where}")
        assert sorted(column(scanned)) == sorted(column(expected)), where
        counted = connection.sql(f"SELECT count(*) FROM db.{name} WHERE {where}")
        assert column(counted) == [len(expected)], where

        connection.sql("RESET 'lakesift.exact'")
        found = connection.sql(f"SELECT id FROM {call}, {case['vector']}, {EVERY}) WHERE {where}")
        expected = table.search(case["vector"], EVERY, where=where, select=["id"])
        assert column(found) == column(expected), where


@pytest.mark.parametrize("name", NAMES)
def test_star_is_the_columns_then_the_score(warehouse, name):
    connection, call, _, case = next(each_case(warehouse, name))
    table = lakesift.open(TABLES / name, snapshot=case["snapshot"], tag=case["tag"])
    found = connection.sql(f"SELECT * FROM {call}, {case['vector']}, 5)")
    expected = table.search(case["vector"], 5, select=table.schema.names, exact=True)
    assert found.schema == expected.schema
    assert str(found.to_pylist()) == str(expected.to_pylist())
