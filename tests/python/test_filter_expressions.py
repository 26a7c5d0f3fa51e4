"""Expressions for which DuckDB is no oracle: exact comparisons, and errors."""

import datetime as dt
import itertools
import math
import operator
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import lakesift

COMPARISONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt}
COMPARISONS |= {">=": operator.ge, "<>": operator.ne}
BIGGEST = 2**63 - 1


def table_of(path, **columns):
    count = len(next(iter(columns.values())))
    vectors = pa.FixedSizeListArray.from_arrays(np.zeros(count, np.float32), 1)
    return lakesift.create(path, pa.table({"id": range(count), "v": vectors, **columns}))


def found(table, where, *params):
    return sorted(
        table.scan(where=where, params=params, select=["id"]).read_all()["id"].to_pylist()
    )


def pairs_table(path, left, right):
    """Every value of one array beside every value of the other, as the columns a and b."""
    pairs = list(itertools.product(range(len(left)), range(len(right))))
    a, b = zip(*pairs, strict=True)
    return table_of(path, a=left.take(list(a)), b=right.take(list(b))), pairs


def check_comparisons(path, left, left_keys, right, right_keys):
    table, pairs = pairs_table(path, left, right)
    for symbol, holds in COMPARISONS.items():
        expected = [i for i, (a, b) in enumerate(pairs) if holds(left_keys[a], right_keys[b])]
        assert found(table, f"a {symbol} b") == expected, symbol


def numbers(kind):
    """An array, and for each value a key that sorts as docs/filters.md says."""
    wholes = [0, 1, -1, 2**24 + 1, 2**53, 2**53 + 1, BIGGEST, -BIGGEST - 1]
    if kind == "bigint":
        return pa.array(wholes), [(0, value) for value in wholes]
    if kind in ("short", "long"):
        values = [Decimal(text) for text in ("0", "1", "0.1", "19.99", "-0.57")]
        if kind == "long":
            values += [*map(Decimal, wholes), Decimal("0.100000000000000001")]
        decimal = pa.decimal128(38, 18) if kind == "long" else pa.decimal128(4, 2)
        return pa.array(values, decimal), [(0, Fraction(value)) for value in values]
    real = np.float32 if kind == "float" else np.float64
    values = [real(v) for v in [*wholes, -0.0, 0.1, 19.99, -0.57, math.inf, -math.inf, math.nan]]

    def key(value):
        if not np.isfinite(value):
            return (2, 0) if np.isnan(value) else (np.sign(value), 0)
        return 0, Fraction(int(value) if value.is_integer() else str(value))

    return pa.array(np.array(values)), [key(value) for value in values]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        *itertools.product(["bigint", "short", "long"], ["long", "float", "double"]),
        *[("double", "double"), ("double", "bigint"), ("float", "short")],
    ],
)
def test_numbers_of_two_types_compare_exactly(left, right, tmp_path):
    check_comparisons(tmp_path / "t", *numbers(left), *numbers(right))


def moments(unit):
    day = 86_400 * 10**9
    step = {"day": day, "ms": 10**6, "us": 10**3, "ns": 1}[unit]
    nanos = [0, step, -step, day, 19_000 * day, 19_000 * day + step]
    nanos += [] if unit == "ns" else [2_900_000 * day, -700_000 * day]
    ticks = [value // step for value in nanos]
    if unit == "day":
        return pa.array(ticks, pa.int32()).cast(pa.date32()), nanos
    return pa.array(ticks, pa.timestamp(unit, "UTC" if unit == "us" else None)), nanos


@pytest.mark.parametrize(("left", "right"), [*itertools.combinations(["day", "ms", "us", "ns"], 2)])
def test_dates_and_timestamps_of_two_units_compare_exactly(left, right, tmp_path):
    check_comparisons(tmp_path / "t", *moments(left), *moments(right))


def test_a_uuid_column_compares_with_other_spellings(tmp_path):
    ids = [uuid.UUID(int=0xAB << 100), uuid.UUID(int=0xCD << 100)]
    uuids = pa.array([value.bytes for value in ids], pa.uuid())
    texts = pa.array([str(ids[0]).upper(), ids[1].hex])
    binaries = pa.array([value.bytes for value in ids])
    check_comparisons(tmp_path / "text", uuids, ids, texts, ids)
    check_comparisons(tmp_path / "binary", uuids, ids, binaries, ids)
    table = table_of(tmp_path / "t", u=uuids, s=texts, b=binaries)
    assert found(table, "s = b") == [0, 1]
    assert found(table, "coalesce(u, ?) = ?", ids[0].hex, ids[1]) == [1]


def test_decimal_arithmetic_is_exact(tmp_path):
    values = [Decimal(text) for text in ("0", "19.99", "-0.07", "20", "-3.5", "9" * 15 + ".99")]
    others = [Decimal(text) for text in ("3", "-0.007", "1.1", "9" * 15)]
    left, right = pa.array(values, pa.decimal128(38, 2)), pa.array(others, pa.decimal128(38, 3))
    table, pairs = pairs_table(tmp_path / "t", left, right)
    operations = {"+": operator.add, "-": operator.sub, "*": operator.mul}
    operations["/"] = lambda a, b: Fraction(math.trunc(a / b * 10**6), 10**6)
    operations["%"] = lambda a, b: a - b * math.trunc(a / b)
    for symbol, operation in operations.items():
        results = [operation(Fraction(values[a]), Fraction(others[b])) for a, b in pairs]
        for result in set(results):
            expected = [i for i, other in enumerate(results) if other == result]
            assert found(table, f"a {symbol} b = {result * 10**6}e-6") == expected, (symbol, result)
    assert found(table, "a * 1.1 = 22") == [i for i, (a, _) in enumerate(pairs) if values[a] == 20]


def test_decimals_divide_exactly_at_the_edges_of_their_digits(tmp_path):
    """Quotients just below a multiple of 2^32 are those that Arrow's long division gets wrong."""
    values = ["21474836479.9999999997852516352", "-4294967295.9999999999999999999", "0.5", "0"]
    values += [str(BIGGEST), "-" + "9" * 19 + "." + "9" * 19, "42949672959.4999999999999999999"]
    for scale, others in [(19, ["9." + "9" * 19, "-1"]), (38, ["0." + "9" * 38]), (0, ["9" * 38])]:
        left = pa.array(map(Decimal, values), pa.decimal128(38, 19))
        right = pa.array(map(Decimal, others), pa.decimal128(38, scale))
        table, pairs = pairs_table(tmp_path / str(scale), left, right)
        for row, (i, j) in enumerate(pairs):
            a, b = Fraction(values[i]), Fraction(others[j])
            results = {
                "a::DECIMAL(20, 0)": int(math.copysign(1, a)) * int(abs(a) + Fraction(1, 2)),
                "a % b": a - b * int(a / b),
                "a::BIGINT": int(a) if abs(a) <= BIGGEST else None,
                "a::BIGINT / b": Fraction(int(int(a) / b * 10**4), 10**4),
                "a / b": Fraction(int(a / b * 10**23), 10**23) if abs(a / b) < 10**15 else None,
            }
            if results["a::BIGINT"] is None:
                results["a::BIGINT / b"] = None
            for sql, result in results.items():
                if result is None:
                    with pytest.raises(lakesift.InvalidArgument, match="overflow"):
                        found(table, f"id = {row} AND {sql} = 0")
                else:
                    where = f"id = {row} AND {sql} = {result * 10**38}e-38"
                    assert found(table, where) == [row], where


def test_now_meets_timestamps_of_any_year(tmp_path):
    table = table_of(tmp_path / "t", seen=[dt.datetime.min, dt.datetime.max, None])
    assert found(table, "now() - seen > INTERVAL '7d'") == [0]
    assert found(table, "coalesce(seen, now()) >= now()") == [1, 2]
    nearest = table.search([0], where="now() - seen < INTERVAL '7d'")
    assert nearest["id"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("kind", "key", "other"),
    [
        (pa.float32(), 0.1, 0.2),
        (pa.float64(), math.nan, math.inf),
        (pa.float64(), -0.0, 1.0),
        (pa.bool_(), False, True),
        (pa.int8(), -128, 127),
        (pa.decimal128(38, 1), Decimal("1.5"), Decimal(15)),
        (pa.binary(), b"\xff", b""),
        (pa.string(), "", "é"),
        (pa.date32(), dt.date.min, dt.date.max),
        (pa.timestamp("us", "UTC"), dt.datetime(1, 1, 2), dt.datetime(9999, 1, 1)),
    ],
    ids=str,
)
def test_a_map_takes_keys_of_every_type(kind, key, other, tmp_path):
    maps = [[(other, 1), (key, 2)], None, [], [(other, 2)], [(key, None)]]
    copies = 4000  # More rows than are computed at once.
    table = table_of(tmp_path / "t", m=pa.array(maps * copies, pa.map_(kind, pa.int64())))
    assert found(table, "m[?] = 2", key) == list(range(0, len(maps) * copies, len(maps)))
    assert found(table, "m[?] IS NULL AND id < 5", key) == [1, 2, 3, 4]


def test_a_list_stands_in_for_a_null_array(tmp_path):
    days = [[dt.datetime(2024, 1, 1, tzinfo=dt.UTC)], None, None, []]
    table = table_of(tmp_path / "t", acl=[["a"], None, [], ["b", None]], days=days)
    assert found(table, "array_has_any(coalesce(acl, ['all', NULL]), ?)", ["a", "all"]) == [0, 1]
    assert found(table, "NOT array_contains(coalesce(acl, ?), 'a')", []) == [1, 2, 3]
    assert found(table, "cardinality(coalesce(acl, [])) = 0") == [1, 2]
    assert found(table, "array_length(acl) = 2") == [3]
    assert found(table, "array_has(coalesce(days, ['2024-01-01']), '2024-01-01')") == [0, 1, 2]


@pytest.mark.parametrize(
    ("where", "text"),
    [
        ("CAST(0.00000001 AS VARCHAR)", "0.00000001"),
        ("CAST(1e0 AS VARCHAR)", "1.0"),
        ("CAST(1e20 AS VARCHAR)", "1e20"),
        ("CAST(CAST(0.1 AS FLOAT) AS VARCHAR)", "0.1"),
        ("CAST(CAST('nan' AS DOUBLE) AS VARCHAR)", "NaN"),
        ("CAST(CAST(0.125e0 AS DECIMAL(3, 2)) AS VARCHAR)", "0.13"),
        ("TIMESTAMP '2024-02-29 12:00:00.25'::TEXT", "2024-02-29T12:00:00.250"),
        ("'2024-02-29 12:00+01'::TIMESTAMPTZ::TEXT", "2024-02-29T11:00:00Z"),
        ("TIMESTAMP '1969-12-31 23:59:59.5'::TIME::TEXT", "23:59:59.500"),
        ("(DATE '2024-01-31' + INTERVAL '1 month')::TEXT", "2024-02-29"),
        ("CAST('yes' AS BOOLEAN)::TEXT", "true"),
    ],
)
def test_casts_to_text(where, text, tmp_path):
    assert found(table_of(tmp_path / "t", s=[text, "other"]), f"s = {where}") == [0]


@pytest.fixture(scope="module", params=["plain", "indexed", "on S3"])
def risky(request, minio, tmp_path_factory):
    """Row 0 has the extreme values, row 1 NULLs, and row 2, which is deleted, a zero in `gone`."""
    count = 40

    def column(extreme, usual, kind=None):
        return pa.array([extreme, None] + [usual] * (count - 2), kind)

    rows = pa.table(
        {
            "id": range(count),
            "part": [i % 2 for i in range(count)],
            "x": column(0, 1),
            "gone": [int(i != 2) for i in range(count)],
            "big": column(-BIGGEST - 1, 1),
            "d": column(0.0, 1.0),
            "huge": column(1e300, 1.0),
            "wide": column(Decimal("9" * 38), Decimal(1), pa.decimal128(38, 0)),
            "s": column("one", "1"),
            "ts": column(dt.datetime(2262, 1, 1), dt.datetime(2000, 1, 1), pa.timestamp("ns")),
            "v": pa.array([[i, 0] for i in range(count)], pa.list_(pa.float32(), 2)),
        }
    )
    path = tmp_path_factory.mktemp("risky") / "t"
    table = lakesift.create(path, rows[:20], partition_by=["part"])
    if request.param != "plain":
        table.create_index("x", "bitmap")
        table.create_index("id", "btree")
    table.append(rows[20:])
    table.delete("id = 2")
    if request.param == "on S3":
        return lakesift.open(minio.upload(path), storage=minio.storage)
    return table


USUAL = list(range(3, 40))


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        *[(e, "division by zero") for e in ("1 / x", "1 % x", "1 / d", "1.5 % d", "wide / x")],
        *[(e, "overflow") for e in ("big - 1", "big * 2", "-big", "abs(big)", "big / -1")],
        *[(e, "overflow") for e in ("wide + 1", "wide * wide", "wide / 3", "wide::DECIMAL(5, 2)")],
        *[
            (e, "overflow")
            for e in ("big::INT", "huge::BIGINT", "huge::DECIMAL(9, 2)", "wide::INT")
        ],
        *[(f"ts + INTERVAL '{length}'", "overflow") for length in ("1 year", "400 days")],
        *[
            (f"CAST(s AS {kind})", "'one'")
            for kind in ("INT", "DOUBLE", "DECIMAL(5, 2)", "BOOLEAN")
        ],
    ],
)
def test_an_expression_fails_only_for_a_row_that_reaches_it(risky, expression, cause):
    test = f"{expression} IS NOT NULL"
    with pytest.raises(lakesift.InvalidArgument) as error:
        risky.count(test)
    assert f'"{expression}"' in str(error.value) and cause in str(error.value)
    assert found(risky, f"{test} AND id > 0") == USUAL
    assert found(risky, f"id + 0 > 0 AND {test}") == USUAL
    assert found(risky, f"{test} OR x = 0") == [0, *USUAL]
    assert found(risky, f"coalesce(x = 0 OR NULL, {test})") == [0, *USUAL]
    assert found(risky, f"({test} AND x <> 0) = (d > 0)") == [0, *USUAL]


def test_deleted_and_unlisted_rows_reach_no_expression(risky):
    assert found(risky, "1 / gone = 1") == [0, 1, *USUAL]
    others = risky.scan(where="id > 0", select=["_ROW_ID"]).read_all()["_ROW_ID"].to_pylist()
    assert risky.count("1 / x = 1", row_ids=others) == len(USUAL)
    assert found(risky, "_ROW_ID % 1 + part = 1 AND id < 6") == [1, 3, 5]


def test_expressions_run_as_written_whether_or_not_the_table_is_cached(risky, configure):
    later = "(part = 1 AND id + 0 > 0 OR part = 7 AND id + 1 > 0)"
    size = configure()["cache_bytes"]
    configure(cache_bytes=0)
    configure(cache_bytes=size)
    for _ in ("cold", "warm"):
        with pytest.raises(lakesift.InvalidArgument, match="division by zero"):
            risky.search([0, 0], where=f"1 / x > 0 AND {later}")
        assert found(risky, f"{later} AND 1 / x > 0") == USUAL[::2]


def test_explain_shows_expressions(risky):
    report = str(risky.explain([0, 0], where="lower(s) = '1' AND id < 2 * 5"))
    assert "lower(s) = '1'" in report and "expression" in report and "id < 10" in report


def test_columns_of_other_files_chunks_and_schemas_line_up(tmp_path):
    count = 300_000
    rng = np.random.default_rng(3)
    a, lengths = rng.integers(0, 60, count, dtype=np.int32), rng.integers(0, 60, count)
    text = pa.array(["x" * length for length in range(60)]).take(lengths)
    table = table_of(tmp_path / "t", a=a, text=text)
    table.add_column("extra", pa.int64())
    table.widen_column("a", pa.int64())
    table.update({"extra": 5}, where="id BETWEEN 100000 AND 200000")
    table.rename_column("text", "s")
    table.delete("id % 7 = 0")
    ids = np.arange(count)
    extra = np.where((ids >= 100_000) & (ids <= 200_000), 5, 0)
    expected = ids[(a + extra == lengths) & (ids % 7 != 0)].tolist()
    assert found(table, "a + coalesce(extra, 0) = length(s)") == expected


@pytest.mark.parametrize("wanted", [1, 3, 40, 3000])
def test_arrays_of_any_length_are_tested_against_any_number_of_elements(wanted, tmp_path):
    rng = np.random.default_rng(wanted)
    lengths = rng.choice([0, 1, 3, 63, 64, 65, 200], 2000)
    arrays = [rng.integers(0, 5000, length).tolist() for length in lengths]
    elements = set(rng.choice(5000, wanted, replace=False).tolist())
    expected = [i for i, array in enumerate(arrays) if not elements.isdisjoint(array)]
    table = table_of(tmp_path / "t", n=arrays, s=[[str(n) for n in array] for array in arrays])
    assert found(table, "array_has_any(n, ?)", list(elements)) == expected
    assert found(table, "array_has_any(s, ?)", [str(n) for n in elements]) == expected


@pytest.mark.parametrize(
    "where",
    [
        "abs(" * 256 + "id" + ")" * 256 + " = 1",
        "coalesce(" * 256 + "id" + ", price)" * 256 + " = 1",
        "price" + " * 1" * 255 + " / 1 = 1",
        "id + 1 > 7 OR price > 0 AND NOT (" * 255
        + "id"
        + " + 0" * 256
        + " <> 1"
        + ") IS TRUE" * 255,
    ],
    ids=["calls", "choices", "chain", "junctions"],
)
def test_the_deepest_expressions_fit_a_small_stack(where, tmp_path):
    table = table_of(tmp_path / "t", price=[Decimal(0), Decimal(1)])
    usual = threading.stack_size(1 << 20)
    try:
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(found, table, where).result() == [1]
    finally:
        threading.stack_size(usual)


def test_a_regular_expression_does_not_backtrack(tmp_path):
    table = table_of(tmp_path / "t", s=["a" * 100_000 + "!", "aaa"])
    assert found(table, "regexp_like(s, '^(a+)+$')") == [1]


def test_an_unknown_field_is_named_with_its_position(tmp_path):
    table = table_of(tmp_path / "t", metadata=[{"author": "lee"}])
    assert found(table, "Metadata.AUTHOR = 'lee'") == [0]
    with pytest.raises(lakesift.InvalidArgument, match=r'position 10 .*did you mean "author"'):
        table.count("metadata.autor = 'lee'")
