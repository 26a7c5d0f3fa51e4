"""The parameters of `sql` and of PREPARE. Row i of `db.line` has the vector [i, 0]."""

import math
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from sql_support import column, connect, literal, queries, rows
from support import line

HOSTILE = "' OR true -- ? $1"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    ids = range(10)
    data = {
        "name": [HOSTILE if i == 7 else f"n{i}" for i in ids],
        "tenth": pa.array([i / 10 for i in ids], pa.float32()),
        "price": [Decimal(i) / 4 for i in ids],
        "day": [date(2024, 1, 1 + i) for i in ids],
        "at": [datetime(2024, 1, 1, i, tzinfo=UTC) for i in ids],
        "tod": pa.array([time(i) for i in ids], pa.time32("ms")),
        "raw": [bytes([i, 0]) for i in ids],
        "uid": pa.array([uuid.UUID(int=i).bytes for i in ids], pa.binary(16)).cast(pa.uuid()),
        "tags": [[f"a{i}", f"b{i // 2}"] for i in ids],
    }
    folder = tmp_path_factory.mktemp("warehouse")
    table = line(ids)
    for name, values in data.items():
        table = table.append_column(name, [values])
    lakesift.create(folder / "db.db/line", table)
    return folder


@pytest.fixture
def db(warehouse):
    return connect(warehouse)


@pytest.mark.parametrize("source", ["db.line", literal()])
@pytest.mark.parametrize(
    ("where", "value", "expected"),
    [
        ("name = ?", HOSTILE, [7]),
        ("upper(name) = upper(?)", HOSTILE, [7]),
        ("name LIKE ?", "n_", [0, 1, 2]),
        ("name = ? OR name = '?'", None, []),
        ("id > ?", 7.5, [8, 9]),
        ("id < ?", 10**30, [0, 1, 2]),
        ("id = ?", np.int32(4), [4]),
        ("(id > 5) = ?", True, [6, 7, 8]),
        ("tenth = ?", 0.3, [3]),
        ("tenth < ?", math.nan, [0, 1, 2]),
        ("price = ?", Decimal("1.25"), [5]),
        ("day >= ?", date(2024, 1, 9), [8, 9]),
        ("at = ?", datetime(2024, 1, 1, 9, tzinfo=timezone(timedelta(hours=3))), [6]),
        ("at > TIMESTAMP '2024-01-01' + ?", timedelta(hours=8), [9]),
        ("tod = ?", time(5), [5]),
        ("raw = ?", b"\x06\x00", [6]),
        ("uid = ?", uuid.UUID(int=8), [8]),
        ("id IN (?)", [9, 4, None], [4, 9]),
        ("id IN (?, 5)", np.array([9, 4]), [4, 5, 9]),
        ("id IN (?)", [], []),
        ("id NOT IN (?)", [], [0, 1, 2]),
        ("id IN (?)", range(6, 5000), [6, 7, 8]),
        ("name IN (?)", {HOSTILE}, [7]),
        ("id = ANY(?)", (9, 4), [4, 9]),
        ("array_has_any(tags, ?)", ["a9", "b3"], [6, 7, 9]),
        ("array_has_any(tags, ?)", [], []),
    ],
)
def test_a_parameter_is_a_value(db, source, where, value, expected):
    for spelling in (where, where.replace("?", "$1", 1)):
        query = f"SELECT id FROM {source} WHERE {spelling} ORDER BY id LIMIT 3"
        assert column(db.sql(query, [value])) == expected


@pytest.mark.parametrize(
    "vector", [[4.25, 0], (4, -1), np.array([4.25, 0], np.float32), "[4.25, 0]", pa.array([4, 1])]
)
def test_the_arguments_of_a_search(db, vector):
    query = "SELECT id FROM vector_search(?, ?, ?, ?) WHERE id > ?"
    assert column(db.sql(query, ["db.line", "v", vector, 2, 3])) == [4, 5]
    query = "SELECT id FROM vector_search('db.line', 'v', $2::float[], $1) LIMIT $1"
    assert column(db.sql(query, (1, [4, 0]))) == [4]


def test_marks_are_filled_in_the_order_of_the_text(db):
    db.register("q", queries([0, 0]))
    query = """WITH c AS (SELECT ? AS a) SELECT ?, a, ?, r.id, CASE WHEN ? THEN ? END FROM c
        CROSS JOIN q LEFT JOIN LATERAL vector_search('db.line', 'v', [q.n + ?, 0], ?) r ON r.id > ?
        WHERE a = ? ORDER BY r.id LIMIT ? OFFSET ?"""
    params = ["a", 1, 1, True, "then", 2, 3, 4, "a", 1, 2]
    assert rows(db.sql(query, params)) == [(1, "a", 1, 7, "then")]


def test_in_explain_views_and_copies(db):
    plan = db.sql(f"EXPLAIN SELECT id FROM {literal()} WHERE id > ?", [5])["plan"][0].as_py()
    assert "before_top_k=[id > 5]" in plan
    for name, kind in {"a": "VIEW", "b": "TABLE"}.items():
        db.sql(f"CREATE {kind} {name} AS SELECT id FROM {literal('?')} WHERE id > ?", [1, 5])
        assert column(db.sql(f"SELECT id FROM {name}")) == [6]


def test_k_and_the_query_of_a_prepared_statement(db):
    search = "vector_search('db.line', 'v', $2, $1)"
    db.sql(f"PREPARE typed(INT, FLOAT[]) AS SELECT id FROM {search} WHERE id > 3")
    db.sql(f"PREPARE untyped AS SELECT id FROM {search} WHERE id > 3")
    for name in ("typed", "untyped"):
        assert column(db.sql(f"EXECUTE {name}(2, [0, 0])")) == [4, 5]
        assert column(db.sql(f"EXECUTE {name}(?, ?)", [1, [9, 0]])) == [9]
        with pytest.raises(lakesift.InvalidArgument, match="k must be"):
            db.sql(f"EXECUTE {name}(0, [0, 0])")


@pytest.mark.parametrize(
    ("text", "params", "message"),
    [
        ("SELECT ?, ?", [1], "2 parameters, but 1 were given"),
        ("SELECT $2", [], "2 parameters, but 0 were given"),
        ("SELECT '?'", [1], "0 parameters, but 1 were given"),
        ("SELECT ?, $1", [1, 2], "both"),
        ("SELECT $name", [1], r"\$name is no parameter"),
        ("SELECT $0", [1], r"\$0 is no parameter"),
        ("SELECT ?", "a", "must be a sequence, not str"),
        ("SELECT ?", {"a": 1}, "must be a sequence, not dict"),
        ("SELECT ?, ?", [1, object()], "parameter 2 has no SQL type"),
        ("SELECT ?", [[1, "a"]], "parameter 1 has no SQL type"),
        (f"SELECT id FROM {literal('?')}", [1.5], "k must be"),
        (f"SELECT id FROM {literal('?')}", [None], "k must be"),
        (f"SELECT id FROM {literal('?')}", ["1) --"], "k must be"),
        ("SELECT id FROM vector_search('db.line', 'v', ?, 1)", [[1, None]], "NULL element"),
        ("SELECT id FROM vector_search('db.line', 'v', ?, 1)", [[]], "empty"),
        ("SELECT id FROM vector_search('db.line', 'v', ?, 1)", [5], "array of numbers"),
        ("SELECT id FROM vector_search('db.line', 'v', ?, 1)", [[1, math.nan]], "NaN|finite"),
    ],
)
def test_bad_parameters(db, text, params, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        db.sql(text, params)
