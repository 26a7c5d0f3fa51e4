"""A literal has one value against a Paimon column, wherever the comparison is evaluated.

Python's own comparisons give the answers.
"""

import math
import operator
import uuid
from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

import lakesift
from sql_support import column, connect, literal, rows

NOON = datetime(2024, 1, 1, 12)
DAYS = [datetime(1, 1, 1), datetime(2024, 1, 1), datetime(2024, 1, 2), datetime(9999, 12, 31)]
MOMENTS = {
    "TIMESTAMP '2024-01-01 12:00:00'": NOON,
    "'2024-01-01 12:00:00.0005'": NOON + timedelta(microseconds=500),
    "'9999-12-31'": DAYS[-1],
    "DATE '0001-01-01'": DAYS[0],
}
NUMBERS = ["0", "-0.5", "-1", "19.995", "200", "-128.5", "9007199254740993", "1e-40", "-1e400"]
NUMBERS = {text: Decimal(text) for text in NUMBERS}
TIMES = {"'00:00:01.0005'": Decimal("1000.5"), "'00:00:01.001'": 1001}
# Each column's type, its values, and the literals that it is compared with.
COLUMNS = {
    "tiny": (pa.int8(), [-128, -1, 0, 127], NUMBERS),
    "big": (pa.int64(), [-(2**63), 0, 2**53, 2**53 + 1], NUMBERS),
    "price": (pa.decimal128(4, 2), [Decimal(x) for x in ("-0.5", "0", "19.99", "20")], NUMBERS),
    "wide": (pa.decimal128(38, 0), [1 - 10**38, -1, 0, 10**38 - 1], NUMBERS),
    "day": (pa.date32(), DAYS, MOMENTS),
    "ms": (pa.timestamp("ms"), [DAYS[0], NOON, NOON + timedelta(milliseconds=1), DAYS[3]], MOMENTS),
    "ns": (pa.timestamp("ns"), [datetime(1969, 1, 1), DAYS[1], NOON, DAYS[2]], MOMENTS),
    "tod": (pa.time32("ms"), [0, 1000, 1001, 1002], TIMES),
}
TESTS = {
    "{c} = {x}": operator.eq,
    "{c} <> {x}": operator.ne,
    "{c} < {x}": operator.lt,
    "{c} >= {x}": operator.ge,
    "{x} < {c}": operator.gt,
    "{x} >= {c}": operator.le,
    "{c} IN ({x}, {x})": operator.eq,
    "{c} NOT IN ({x})": operator.ne,
    "{c} NOT BETWEEN {x} AND {x}": operator.ne,
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    data = {name: pa.array([*values, None], of) for name, (of, values, _) in COLUMNS.items()}
    data["id"] = range(5)
    data["tenth"] = pa.array([i / 10 for i in range(5)], pa.float32())
    data["counts"] = pa.array([[i] for i in range(5)], pa.list_(pa.int32()))
    data["v"] = pa.array([[i, 0] for i in range(5)], pa.list_(pa.float32(), 2))
    lakesift.create(folder / "db.db/line", pa.table(data))
    return connect(folder)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_literal_that_the_type_cannot_hold(db, name):
    _, values, literals = COLUMNS[name]
    for text, value in literals.items():
        for spelling, holds in TESTS.items():
            test = spelling.format(c=name, x=text)
            expected = [holds(stored, value) for stored in values] + [None]
            assert column(db.sql(f"SELECT {test} FROM db.line ORDER BY id")) == expected, test
            for source in (f"{literal(5)} WHERE", f"{literal(5)} WHERE id % 2 = 2 OR"):
                found = db.sql(f"SELECT id FROM {source} {test}")
                assert column(found) == [i for i in range(5) if expected[i]], (source, test)
        found = db.sql(f"SELECT id FROM db.line WHERE {name} IS DISTINCT FROM {text} ORDER BY id")
        assert column(found) == [i for i, stored in enumerate([*values, None]) if stored != value]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("big IN (9007199254740993, 1e300)", [3]),
        ("price IN (1e-40, 20, 19.995)", [3]),
        ("price NOT IN (19.995, NULL)", []),
        ("tiny BETWEEN -1.5 AND id", [1, 2]),
        ("array_contains(counts, 1.5) OR array_contains(counts, 2.0)", [2]),
    ],
)
def test_literals_of_several_kinds_in_a_scan(db, where, expected):
    assert column(db.sql(f"SELECT id FROM db.line WHERE {where} ORDER BY id")) == expected


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM {source} WHERE tenth = 0.1 OR random() < 0",
        "SELECT id FROM (SELECT id, tenth AS t FROM {source} LIMIT 5) s WHERE t = 0.1",
        "SELECT id FROM {source} a, (SELECT 0 AS n) b WHERE a.tenth = 0.1 OR n = 1",
        "SELECT min(id) FROM {source} GROUP BY tenth HAVING tenth = 0.1",
        "SELECT min(id) FROM {source} GROUP BY tenth = 0.1 ORDER BY tenth = 0.1 DESC LIMIT 1",
        "SELECT count(*) FILTER (WHERE tenth = 0.1) FROM {source}",
        "SELECT sum(CASE WHEN tenth IN (0.1) THEN 1 END) OVER () FROM {source} LIMIT 1",
        "SELECT id FROM {source} ORDER BY tenth = 0.1 DESC, id LIMIT 1",
        "SELECT DISTINCT ON (tenth = 0.1) id FROM {source} ORDER BY tenth = 0.1, id OFFSET 1",
    ],
)
@pytest.mark.parametrize("source", ["db.line", literal(5)])
def test_a_float_equals_the_literal_that_prints_it(db, source, query):
    assert column(db.sql(query.format(source=source))) == [1]


def test_uuid_text_finds_a_uuid_and_is_refused_against_bytes(tmp_path):
    uuids = [uuid.uuid5(uuid.NAMESPACE_OID, name) for name in "ab"]
    raw = pa.array([value.bytes for value in uuids], pa.binary(16))
    data = {"id": [0, 1], "v": [[0.0, 0.0], [1.0, 0.0]], "raw": raw, "uid": raw.cast(pa.uuid())}
    lakesift.create(tmp_path / "db.db/line", pa.table(data))
    db = connect(tmp_path)
    for source in ("db.line", literal(2)):
        select = f"SELECT id FROM {source} WHERE"
        assert column(db.sql(f"{select} uid = '{str(uuids[1]).upper()}'")) == [1]
        assert column(db.sql(f"{select} raw = X'{uuids[1].hex}'")) == [1]
        for text in (uuids[1], uuids[1].urn, f" {uuids[1].hex} "):
            with pytest.raises(lakesift.InvalidArgument, match="binary column with a UUID"):
                db.sql(f"{select} raw <> '{text}'")


def test_grouping_sets_may_compare(db):
    found = db.sql("SELECT grouping(tiny > 0), count(*) FROM db.line GROUP BY ROLLUP (tiny > 0)")
    assert sorted(rows(found)) == [(0, 1), (0, 1), (0, 3), (1, 5)]


@pytest.mark.parametrize(
    "test",
    [
        "x = 0.10000000000000001",
        "-x = -0.10000000000000001",
        "x IN (0.10000000000000001, 5)",
        "x BETWEEN 0.10000000000000001 AND 1",
    ],
)
def test_a_long_number_is_a_double_against_any_other_float(db, test):
    db.register("floats", pa.table({"x": [0.1, 1e300, math.inf]}))
    assert column(db.sql(f"SELECT x FROM floats WHERE {test}")) == [0.1]
    assert column(db.sql(f"SELECT {test} FROM floats")) == [True, False, False]


def test_a_leap_second_is_after_every_time_of_day(db):
    found = db.sql(f"SELECT id FROM {literal(5)} WHERE id % 2 = 2 OR tod < TIME '23:59:60'")
    assert column(found) == [0, 1, 2, 3]
