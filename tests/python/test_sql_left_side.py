"""Which tables of a FROM clause are a lateral search's left side. DuckDB gives the answers."""

import re
from collections import Counter

import duckdb
import pyarrow as pa
import pytest

import lakesift
from sql_support import connect, queries, rows

ITEMS = pa.table(
    {
        "id": range(200),
        "tenant": [None if i % 11 == 0 else i % 7 for i in range(200)],
        "v": pa.array([[i, 0] for i in range(200)], pa.list_(pa.float32(), 2)),
    }
)
OTHERS = {
    "q": pa.table({"m": range(5), "tenant": [1, 2, 2, None, 99]}),
    "u": queries([10.25, 0], [150.25, 0], [150.25, 0], None),
    "w": pa.table({"doc": [8, 149, 500]}),
}
SAME = "tenant = q.tenant"
# <query; condition> is a search for which that condition is due before Top-K.
MINE, FIXED, ANY = f"<u.vec; {SAME}>", f"<[9.25, 0]; {SAME}>", "<u.vec; true>"
CALL = re.compile(r"<([^;<]*); ([^>]*)>")


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    lakesift.create(folder / "db.db/t", ITEMS)
    connection = connect(folder)
    for name, data in OTHERS.items():
        connection.register(name, data)
    return connection


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect(config={"threads": 1}) as connection:
        for name, data in {"t": ITEMS, **OTHERS}.items():
            connection.from_arrow(data).create(name)
        yield connection


def ours(text):
    return CALL.sub(r"vector_search('db.t', 'v', \1, 3)", text)


@pytest.mark.parametrize(
    "source",
    [
        f"q, u CROSS JOIN LATERAL {MINE} r WHERE r.{SAME}",
        f"q, u CROSS JOIN LATERAL {FIXED} r WHERE r.{SAME}",
        f"q, w, u CROSS JOIN LATERAL {MINE} r WHERE q.m = u.n AND r.{SAME} AND u.n < 2",
        f"q, u RIGHT JOIN w ON doc < n * 100 CROSS JOIN LATERAL {MINE} r WHERE r.{SAME}",
        "q, u CROSS JOIN LATERAL <u.vec; id % 9 = q.m> r WHERE r.id % 9 = q.m",
        f"q LEFT JOIN u ON q.m = u.n CROSS JOIN LATERAL {MINE} r WHERE r.{SAME}",
        f"q JOIN (u CROSS JOIN LATERAL {MINE} r) ON r.{SAME} AND q.m > 0",
        f"q JOIN (u CROSS JOIN LATERAL {MINE} r) USING (tenant)",
        f"q, w JOIN (u CROSS JOIN LATERAL {MINE} r) ON doc > n * 9 WHERE r.{SAME}",
        f"q, u LEFT JOIN LATERAL {MINE} r ON true WHERE r.{SAME}",
        f"q, u LEFT JOIN LATERAL {ANY} r ON true WHERE q.m = u.n",
        f"q, u CROSS JOIN LATERAL {MINE} r LEFT JOIN w ON doc = r.id WHERE r.{SAME}",
        f"q, u CROSS JOIN LATERAL {MINE} r RIGHT JOIN w ON doc > r.id WHERE r.{SAME}",
        f"q, u CROSS JOIN LATERAL {MINE} r FULL JOIN w ON doc = r.id WHERE r.{SAME}",
        f"q, u CROSS JOIN LATERAL (SELECT * FROM {MINE} WHERE {SAME}) r",
        f"q, u CROSS JOIN LATERAL (SELECT * FROM {FIXED} WHERE {SAME}) r",
        f"q, u LEFT JOIN LATERAL (SELECT * FROM {MINE} WHERE {SAME}) r ON true",
        f"q, u, LATERAL {MINE} r JOIN w ON doc > r.id WHERE r.{SAME}",
        f"q, u, LATERAL {FIXED} r JOIN w ON doc > r.id WHERE r.{SAME}",
        f"""q, u CROSS JOIN LATERAL {MINE} a CROSS JOIN LATERAL <[a.id + 0.25, 0]; id % 5 = q.m> r
            WHERE a.{SAME} AND r.id % 5 = q.m""",
        f"u CROSS JOIN LATERAL {ANY} r, q WHERE r.{SAME}",
        f"q, (SELECT r.* FROM u, LATERAL {ANY} r) r WHERE r.{SAME}",
        f"q, u CROSS JOIN LATERAL (SELECT * FROM {ANY} LIMIT 3) r WHERE r.{SAME}",
    ],
)
def test_the_tables_written_before_a_search_are_its_left_side(db, oracle, source):
    query = f"SELECT q.m, r.id FROM {source}"
    nearest = r"""(SELECT * FROM t WHERE \1 IS NOT NULL AND \2
        ORDER BY abs(t.id - (\1)[1]) LIMIT 3)"""
    expected = oracle.sql(CALL.sub(nearest, query)).fetchall()
    assert expected
    assert Counter(rows(db.sql(ours(query)))) == Counter(expected)


@pytest.mark.parametrize(("where", "searches"), [("q.m > 0", 3), ("q.m = u.n + 3", 2)])
def test_a_table_multiplies_the_searches_only_if_it_is_tied_to_them(db, where, searches):
    query = ours(f"EXPLAIN ANALYZE SELECT r.id FROM q, u CROSS JOIN LATERAL {ANY} r WHERE {where}")
    assert f"queries={searches}," in db.sql(query)["plan"][0].as_py()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"q, LATERAL (SELECT count(*) FROM {FIXED} WHERE {SAME}) r", "Aggregate"),
        (f"q, LATERAL (SELECT id FROM {FIXED}, w WHERE {SAME}) r", "whole right side"),
        (f"q, LATERAL (SELECT * FROM {FIXED} WHERE {SAME}) r FULL JOIN w ON doc = id", "a comma"),
        (f"q, u CROSS JOIN LATERAL (SELECT * FROM {ANY} q) r WHERE r.{SAME}", "another alias"),
    ],
)
def test_a_conjunct_that_cannot_come_first_is_refused(db, source, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        db.sql(ours(f"SELECT * FROM {source}"))
