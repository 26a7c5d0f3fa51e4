"""A predicate means the same wherever it is evaluated, and whatever its columns come from."""

import math
import random
import struct
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from sql_support import column, connect, for_duckdb, plans, queries, rows

COUNT = 20
NEGATIVE_NAN = struct.unpack(">d", bytes.fromhex("fff8000000000000"))[0]
ODD = [math.nan, NEGATIVE_NAN, -0.0, 1.0, -1.0, None]
HOURS = [datetime(2024, 1, 1, hour) for hour in range(COUNT)]
DATA = pa.table(
    {
        "id": range(COUNT),
        "f": pa.array([i / 10 for i in range(COUNT)], pa.float32()),
        "x": pa.array(ODD + [None] * (COUNT - len(ODD))),
        "ts": pa.array(HOURS, pa.timestamp("ms")),
        "tz": pa.array(HOURS, pa.timestamp("ms", "UTC")),
        "v": pa.array([[i, 0] for i in range(COUNT)], pa.list_(pa.float32(), 2)),
    }
)
SEARCH = "vector_search('db.t', 'v', '[0, 0]', 999)"
SOURCES = ["db.t", SEARCH, f"(SELECT * FROM {SEARCH} LIMIT 999)", "copy", "registered", "file"]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    lakesift.create(folder / "db.db/t", DATA)
    pq.write_table(DATA, folder / "t.parquet")
    return folder


@pytest.fixture
def db(warehouse):
    connection = connect(warehouse)
    connection.register("registered", DATA)
    connection.sql("CREATE TABLE copy AS SELECT * FROM db.t")
    connection.sql(f"CREATE VIEW file AS SELECT * FROM '{warehouse}/t.parquet'")
    return connection


def passes_everywhere(db, where, expected):
    for source in SOURCES:
        for condition in (where, f"({where}) OR id % 2 = 2"):
            found = db.sql(f"SELECT id FROM {source} WHERE {condition} ORDER BY id")
            assert column(found) == list(expected), (source, condition)


@pytest.mark.parametrize(
    "where",
    [
        "f <= 0.3",
        "abs(f) <= 0.3",
        "-f >= -0.3",
        "f * 2 <= 0.6",
        "abs(f * 1.0 + 0.0) <= 0.3",
        "nullif(f, 0.3) IS NULL OR id < 3",
        "f <= 0.5 - 0.2",
        "CAST(id / 10.0 AS FLOAT) <= 0.3",
        "coalesce(f, 0.5) <= 0.3",
        "greatest(f, 0.1) BETWEEN 0.1 AND 0.3",
        "CASE WHEN id > 9 THEN 0.5 ELSE f END <= 0.3",
        "CASE f WHEN 0.3 THEN true ELSE id < 3 END",
        "f <= (SELECT 0.3)",
        "f <= (SELECT max(a) FROM (VALUES (0.3), (0)) AS c(a))",
        "f BETWEEN 0 AND (SELECT a FROM (SELECT 0.3 AS a UNION ALL SELECT 1) ORDER BY a LIMIT 1)",
        "abs(f) IN (0, 0.1, 0.2, 0.3)",
        "f = ANY([0, 0.1, 0.2, 0.3])",
        "array_has([f], 0.3) OR id < 3",
    ],
)
def test_a_written_number_is_rounded_to_the_float_that_it_meets(db, where):
    passes_everywhere(db, where, range(4))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM {} WHERE f IN (SELECT * FROM (VALUES (0), (0.1), (0.2), (0.3)))",
        "SELECT count(*) FROM {} JOIN (VALUES (0.3)) AS c(most) ON f <= most",
        "SELECT count(*) FROM {} GROUP BY ROLLUP (f <= 0.3) ORDER BY 1 LIMIT 1",
        "SELECT count(*) FROM {} GROUP BY CUBE (f <= 0.3, id < 0) HAVING f <= 0.3 LIMIT 1",
        "SELECT count(*), grouping(f <= 0.3) FROM {} GROUP BY GROUPING SETS ((f <= 0.3), ())"
        " ORDER BY 1 LIMIT 1",
        "SELECT count(*), grouping(f <= 0.3) FROM {} GROUP BY f <= 0.3 ORDER BY 1 LIMIT 1",
        "SELECT count(*) FILTER (WHERE f <= 0.3) FROM {} GROUP BY ROLLUP (id < 0) LIMIT 1",
        "SELECT count(*) FROM (SELECT f FROM {} GROUP BY ROLLUP (f) HAVING f <= 0.3)",
        "SELECT count(*) FROM (SELECT max(f) AS most FROM {} GROUP BY id) WHERE most <= 0.3",
    ],
)
def test_in_joins_and_groups(db, source, query):
    assert column(db.sql(query.format(source))) == [4]


@pytest.mark.parametrize("right", ["{} r WHERE {}", "(SELECT * FROM {} WHERE {}) r"])
@pytest.mark.parametrize("where", ["f <= q.most", "f <= q.most OR id % 2 = 2"])
def test_a_double_of_the_left_side_is_rounded_only_if_it_was_written(db, right, where):
    db.register("doubles", pa.table({"most": [0.3]}))
    for left, expected in {"(VALUES (0.3)) AS q(most)": 4, "doubles q": 3}.items():
        joined = f"{left}, LATERAL {right.format(SEARCH, where)}"
        assert column(db.sql(f"SELECT count(*) FROM {joined}")) == [expected]


@pytest.mark.parametrize("of", [pa.int64(), pa.decimal128(38, 18)])
@pytest.mark.parametrize("operator", ["=", ">"])
def test_a_long_number_meets_a_double_as_in_a_plain_join(tmp_path, of, operator):
    numbers = pa.array([2**53 + n for n in range(-1, 4)]).cast(of)
    vectors = pa.array([[0, 0]] * 5, pa.list_(pa.float32(), 2))
    lakesift.create(tmp_path / "db.db/t", pa.table({"id": range(5), "x": numbers, "v": vectors}))
    db = connect(tmp_path)
    db.register("q", queries([0, 0], x=[2.0**53]))
    searched, joined = (
        column(db.sql(f"SELECT id FROM q, {right} r WHERE r.x {operator} q.x ORDER BY 1"))
        for right in ("LATERAL vector_search('db.t', 'v', q.vec, 5)", "db.t")
    )
    assert searched == joined != []


def test_the_score_is_a_float(db):
    """Row 2 scores 1 / (1 + 4)."""
    db.register("q", queries([0, 0]))
    lateral = SEARCH.replace("'[0, 0]'", "q.vec")
    for where, expected in {"_score = 0.2": [2], "_score > 0.2": [0, 1]}.items():
        for source in (f"{SEARCH} WHERE", f"q LEFT JOIN LATERAL {lateral} r ON"):
            assert column(db.sql(f"SELECT id FROM {source} {where}")) == expected


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("x = 'NaN'", [0, 1]),
        ("x = 0.0 / 0.0", [0, 1]),
        ("x <> 'NaN'", [2, 3, 4]),
        ("x > 0", [0, 1, 3]),
        ("-x < 0", [3]),
        ("x >= 'Infinity'", [0, 1]),
        ("x NOT BETWEEN -5 AND 5", [0, 1]),
        ("x IN (1, 2, 3, 4, 'NaN')", [0, 1, 3]),
        ("x = -x", [0, 1, 2]),
        ("x IS NOT DISTINCT FROM 'NaN'", [0, 1]),
        ("CAST(x AS FLOAT) > 0", [0, 1, 3]),
        ("array_has([x], 'NaN'::double)", [0, 1]),
        ("CASE x WHEN 'NaN'::double THEN true END", [0, 1]),
        ("x > (SELECT 0)", [0, 1, 3]),
        ("x IN (SELECT x FROM registered WHERE id = 1)", [0, 1]),
    ],
)
def test_every_nan_is_one_value_above_all_numbers(db, where, expected):
    passes_everywhere(db, where, expected)


@pytest.mark.parametrize("zone", ["+08:00", "Asia/Shanghai"])
@pytest.mark.parametrize(
    ("tested", "bound", "count"),
    [
        ("ts", "TIMESTAMPTZ '2024-01-01 09:00'", 9),
        ("ts", "TIMESTAMPTZ '2024-01-01 02:00Z'", 10),
        ("ts", "TIMESTAMP '2024-01-01 09:00'", 9),
        ("tz", "TIMESTAMPTZ '2024-01-01 09:00'", 1),
        ("tz", "TIMESTAMP '2024-01-01 09:00'", 1),
    ],
)
def test_a_time_without_a_zone_is_in_that_of_the_session(db, zone, tested, bound, count):
    db.sql(f"SET timezone = '{zone}'")
    for left, right in [
        (tested, bound),
        (f"{tested} + INTERVAL '0' DAY", bound),
        (tested, f"(SELECT {bound})"),
    ]:
        passes_everywhere(db, f"{left} < {right}", range(count))
    joined = f"(SELECT {bound} AS bound) q, LATERAL {SEARCH} r WHERE {tested} < bound"
    assert column(db.sql(f"SELECT count(*) FROM {joined}")) == [count]


def test_a_join_by_floats_in_a_struct(db):
    db.register("nested", pa.table({"s": [{"x": x} for x in ODD]}))
    found = db.sql("SELECT t.id FROM db.t t JOIN nested n ON t.x = n.s.x ORDER BY 1")
    assert column(found) == [0, 0, 1, 1, 2, 3, 4]


def test_json_text_is_read_as_a_filter_reads_it(tmp_path):
    texts = [
        '{"a": "y"}',
        '{"a": {"b": [1.50, "y"]}}',
        '{"a": null}',
        "not JSON",
        None,
        '{"a":"y"}',
    ]
    lakesift.create(tmp_path / "db.db/t", DATA[:6].append_column("j", pa.array(texts)))
    db = connect(tmp_path)
    found = db.sql("SELECT j ->> 'a', j -> 'a', j -> 'a' -> 'b' ->> 0 FROM db.t WHERE id < 5")
    inner = '{"b":[1.50,"y"]}'
    assert rows(found) == [
        ("y", '"y"', None),
        (inner, inner, "1.50"),
        (None, "null", None),
        *[(None, None, None)] * 2,
    ]
    search = SEARCH.replace("999", "2")
    assert column(db.sql(f"SELECT id FROM {search} WHERE j ->> ? = 'y'", ["a"])) == [0, 5]
    joined = f"(SELECT 'y' AS a) q, LATERAL {search} WHERE j ->> 'a' = q.a"
    assert column(db.sql(f"SELECT id FROM {joined}")) == [0, 5]
    for bad, message in {
        "id ->> 'a'": "JSON text",
        "j ->> id": "the same",
        "j ->> -1": "from 0",
    }.items():
        with pytest.raises(lakesift.InvalidArgument, match=message):
            db.sql(f"SELECT {bad} FROM db.t")


# Each operand's type, its values, and literals to compare it with.
START = datetime(2024, 1, 1)
NUMBERS = ["0", "1", "-2", "2.5", "0.3", "300"]
FLOATS = [*NUMBERS, "'NaN'", "'Infinity'"]
TEXTS = ["''", "'a'", "'ab'", "'é'"]
MOMENTS = ["DATE '2024-01-02'", "TIMESTAMP '2024-01-02 12:00:00'"]
WORDS = ["", "a", "ab", "B", "é"]
KINDS = {
    "i": (pa.int8(), [-2, 0, 1, 2, 3, 127], NUMBERS),
    "d": (pa.decimal128(5, 2), [Decimal(x) for x in ("0", "0.3", "2.5", "-2")], NUMBERS),
    "f": (pa.float32(), [*ODD, 0.3, 2.5, math.inf], FLOATS),
    "x": (pa.float64(), [*ODD, 0.3, 2.5, math.inf], FLOATS),
    "s": (pa.string(), WORDS, TEXTS),
    "day": (pa.date32(), [date(2024, 1, day) for day in (1, 2, 3)], MOMENTS),
    "ts": (pa.timestamp("ms"), [START + timedelta(hours=12 * n) for n in range(5)], MOMENTS),
}
OPERATORS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]


def random_rows(draw, count):
    def some(values):
        return [draw.choice([*values, None]) for _ in range(count)]

    data = {name: pa.array(some(values), of) for name, (of, values, _) in KINDS.items()}
    lists = [[], ["a"], ["ab", "é"], ["a", None], [None], ["a", "ab", ""]]
    data["tags"] = pa.array(some(lists), pa.list_(pa.string()))
    data["nest"] = pa.StructArray.from_arrays(
        [data["i"][::-1], data["s"][::-1]],
        ["i", "s"],
        mask=pa.array([n % 7 == 0 for n in range(count)]),
    )
    data["m"] = pa.array(
        some([[(key, word)] for key in "kl" for word in WORDS]), pa.map_(pa.string(), pa.string())
    )
    return pa.table({"id": range(count), **data})


def random_predicate(draw, is_lateral, depth=2):
    if depth > 0 and draw.random() < 0.6:
        a, b = (random_predicate(draw, is_lateral, depth - 1) for _ in "ab")
        return draw.choice(
            [f"({a}) AND ({b})", f"({a}) OR ({b})", f"NOT ({a})", f"({a}) IS NOT TRUE"]
        )
    kind = draw.choice(list(KINDS))
    inside = {"i": ["r.nest.i"], "s": ["r.nest.s", "r.m['k']"]}
    operand = draw.choice([f"r.{kind}", *inside.get(kind, [])])

    def value(kind=kind):
        if is_lateral and draw.random() < 0.7:
            others = {"i": "idx", "d": "idfx", "f": "idfx", "x": "idfx"}
            return f"q.{draw.choice(others.get(kind, [kind]))}"
        return draw.choice(KINDS[kind][2])

    tags = "q.tags" if is_lateral else draw.choice(["['a']", "['a', 'ab']", "['é', NULL]", "[]"])
    negated = draw.choice(["", "NOT "])
    return draw.choice(
        [
            *(f"{operand} {operator} {value()}" for operator in OPERATORS),
            f"{value()} < {operand}",
            f"{operand} IS {negated}NULL",
            f"{operand} {negated}BETWEEN {value()} AND {value()}",
            f"{operand} {negated}IN ({value()}, {value()})",
            f"starts_with(r.s, {value('s')})",
            f"array_has(r.tags, {value('s')})",
            f"array_has_any(r.tags, {tags})",
            f"array_has_all(r.tags, {tags})",
        ]
    )


@pytest.mark.parametrize("is_lateral", [False, True])
@pytest.mark.parametrize("seed", [1, 2])
def test_random_predicates_pass_the_same_rows_as_in_duckdb(tmp_path, seed, is_lateral):
    draw = random.Random(seed)
    data, left = random_rows(draw, 80), random_rows(draw, 6 if is_lateral else 1)
    vectors = pa.array([[float(n)] for n in range(len(data))], pa.list_(pa.float32(), 1))
    table = lakesift.create(tmp_path / "db.db/t", data.append_column("v", vectors))
    for name in ("i", "s", "tags") if seed == 2 else ():
        table.create_index(name)
    db = connect(tmp_path)
    db.register("q", left)
    search = "vector_search('db.t', 'v', [q.id], 999)"
    by_the_core = 0
    with duckdb.connect(config={"threads": 1}) as oracle:
        oracle.from_arrow(data).create("t")
        oracle.from_arrow(left).create("q")
        for _ in range(60):
            where = random_predicate(draw, is_lateral)
            select = "SELECT q.id, r.id FROM q, {} r WHERE {} ORDER BY 1, 2"
            expected = oracle.sql(select.format("t", for_duckdb(where))).fetchall()
            pushed = select.format(f"LATERAL {search}", where)
            for query in (
                pushed,
                select.format(f"LATERAL {search}", f"({where}) OR r.id % 2 = 2"),
                select.format(f"LATERAL (SELECT * FROM {search} LIMIT 999)", where),
                select.format("db.t", where),
            ):
                assert rows(db.sql(query)) == expected, query
            by_the_core += "by_row_ids" not in plans(db, pushed)[0]
    assert by_the_core > 30
