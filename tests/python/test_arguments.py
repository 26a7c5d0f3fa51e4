"""The Python values that arguments accept, and the errors for those that they do not."""

import array
import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakesift
from support import PLAIN, TABLES, ids, nearest, run_python, stored_rows

WHOLE = [3, 0, 1, 2, 0, 0, 4, 1, 0, 2, 1, 0, 0, 5, 1, 2]
OTHER = WHOLE[::-1]


def unaligned(values):
    return np.frombuffer(b"\0" + np.array(values, np.float32).tobytes(), np.float32, offset=1)


class ArrowOnly:
    def __init__(self, values):
        self.__arrow_c_array__ = pa.array(values).__arrow_c_array__


ONE_VECTOR = {
    "list": WHOLE,
    "tuple": tuple(map(float, WHOLE)),
    "decimals": [Decimal(n) for n in WHOLE],
    "array": array.array("d", WHOLE),
    "memoryview": memoryview(array.array("f", WHOLE)),
    **{name: np.array(WHOLE, name) for name in ("f2", "f4", "f8", ">f4", "i1", "u8", "g", "O")},
    "strided": np.repeat(np.array(WHOLE, np.float32), 2)[::2],
    "reversed": np.array(OTHER, np.float32)[::-1],
    "unaligned": unaligned(WHOLE),
    "series": pd.Series(WHOLE, index=range(100, 116)),
    "arrow": pa.array([9, *WHOLE], pa.float32()).slice(1),
    "chunked": pa.chunked_array([WHOLE[:5], WHOLE[5:]]),
    "arrow scalar": pa.array([OTHER, WHOLE])[1],
    "capsule": ArrowOnly(WHOLE),
}
TWO_VECTORS = {
    "lists": [WHOLE, OTHER],
    "arrays": [np.array(WHOLE, np.float32), np.array(OTHER)],
    "fortran": np.asfortranarray(np.array([WHOLE, OTHER], np.float32)),
    "series": pd.Series([WHOLE, np.array(OTHER)]),
    "frame": pd.DataFrame([WHOLE, OTHER]),
    "list": pa.array([[1], WHOLE, OTHER]).slice(1),
    "large list": pa.array([WHOLE, OTHER], pa.large_list(pa.float64())),
    "fixed list": pa.array([OTHER, WHOLE, OTHER], pa.list_(pa.float32(), 16)).slice(1),
    "chunked": pa.chunked_array([[WHOLE], [OTHER]]),
}


@pytest.mark.parametrize("spelling", ONE_VECTOR)
def test_query_spellings(plain, plain_rows, spelling):
    assert ids(plain.search(ONE_VECTOR[spelling], exact=True)) == nearest(plain_rows, WHOLE, 10)


@pytest.mark.parametrize("spelling", TWO_VECTORS)
def test_batch_spellings(plain, plain_rows, spelling):
    expected = nearest(plain_rows, WHOLE, 3) + nearest(plain_rows, OTHER, 3)
    assert ids(plain.search(TWO_VECTORS[spelling], 3, exact=True)) == expected


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (None, "sequence of numbers, not NoneType"),
        (1.5, "sequence of numbers, not float"),
        ("[1, 2]", "sequence of numbers, not str"),
        (bytes(16), "sequence of numbers, not bytes"),
        (set(range(16)), "sequence of numbers, not set"),
        (dict.fromkeys(range(16)), "sequence of numbers, not dict"),
        (["1"] * 16, "a number, not str"),
        ([None] * 16, "a number, not NoneType"),
        ([True] * 16, "a number, not bool"),
        ([1j] * 16, "a number, not complex"),
        (np.float32(1), "dimension"),
        (np.zeros((1, 1, 16), np.float32), "dimension"),
        ([WHOLE, WHOLE[:3]], "query 1 has 3 values, but query 0 has 16"),
        (pa.array([WHOLE, WHOLE[:3]]), "query 1 has 3 values, but query 0 has 16"),
        (pa.array([WHOLE, None]), "null at position 1"),
        (pa.array([*WHOLE[1:], None]), "null at position 15"),
        (np.ma.masked_equal(np.array(WHOLE, np.float32), 0), "masked"),
        ([1e300] * 16, "32-bit float"),
        ([10**400] * 16, "32-bit float"),
        ([float("nan")] * 16, "NaN|finite"),
        ([WHOLE, [float("inf")] * 16], "infinit|finite"),
        ([], "16|empty"),
        ([1, 2, 3], "(?=.*embedding)(?=.*16)(?=.*3)"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_query(plain, query, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        plain.search(query, where="price < -1")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("k", "3"),
        ("k", 3.0),
        ("k", True),
        ("k", None),
        ("where", 5),
        ("where", b"id = 1"),
        ("params", "abc"),
        ("params", 5),
        ("params", {"a": 1}),
        ("params", [[[1, 2]]]),
        ("params", [np.timedelta64(1, "s")]),
        ("row_ids", 5),
        ("row_ids", [1.5]),
        ("row_ids", np.array([True, False])),
        ("select", 5),
        ("select", ["id", 5]),
        ("column", 5),
        ("metric", 2),
        ("recall", "0.9"),
        ("nprobe", 1.5),
        ("exact", "no"),
        ("refine", "2"),
        ("min_score", "1"),
        ("indexed_only", None),
        ("use_indexes", 0),
        ("query_params", "ab"),
        ("query_params", 5),
        ("query_params", {"a": [1]}),
        ("query_params", {1, 2}),
        ("group_by", ["id"]),
        ("group_size", None),
        ("offset", 1.0),
    ],
    ids=repr,
)
def test_wrong_type_names_the_argument(plain, query, name, value):
    for verb in (plain.search, plain.explain):
        with pytest.raises(TypeError, match=rf"\b{name}\b.* must be ") as raised:
            verb(query, **{name: value})
        assert isinstance(raised.value, lakesift.InvalidArgument)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k"),
        ({"k": -1}, "k"),
        ({"k": 2**63}, "k does not fit"),
        ({"where": "prise < 1"}, "price"),
        ({"where": "price <"}, "position|character"),
        ({"where": "price < ?"}, "param"),
        ({"where": "price < 1", "params": [1]}, "param"),
        ({"params": [1]}, "param"),
        ({"where": "title = '\ud800'"}, "where is not valid Unicode"),
        ({"select": ["titel"]}, "title"),
        ({"column": "price"}, "price"),
        ({"metric": "manhattan"}, "cosine"),
        ({"recall": 1.5}, "recall"),
        ({"recall": float("nan")}, "recall"),
        ({"nprobe": 0}, "nprobe"),
        ({"nprobe": 1, "exact": True}, "nprobe"),
        ({"recall": 0.9, "nprobe": 1}, "recall"),
        ({"refine": -1}, "refine"),
        ({"min_score": float("nan")}, "min_score"),
        ({"row_ids": [2**64]}, "row_ids"),
        ({"row_ids": np.array([2**63], np.uint64)}, "row_ids"),
        ({"row_ids": [[1], [2]]}, "row_ids"),
    ],
    ids=ascii,
)
def test_bad_value_names_its_cause(plain, query, options, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        plain.search(query, **options)


def test_numpy_scalars_serve_as_options(plain, query):
    found = plain.search(query, np.int32(3), exact=np.True_, min_score=np.float32(0))
    assert found == plain.search(query, 3, exact=True)


@pytest.mark.parametrize(
    "row_ids",
    [{1, 5}, range(1, 6, 4), np.array([5, 1], np.uint8), pa.chunked_array([[1], [5]]), (1, 5, 5)],
    ids=lambda value: type(value).__name__,
)
def test_row_id_spellings(plain, row_ids):
    found = plain.scan(row_ids=row_ids, select=["_ROW_ID"]).read_all()
    assert found["_ROW_ID"].to_pylist() == [1, 5]


LEAP = dt.datetime(2024, 2, 29, 12, 0, 0, 1000)


@pytest.mark.parametrize(
    ("column", "param", "stored"),
    [
        ("flag", True, True),
        ("flag", np.False_, False),
        ("i8", np.int8(-100), -100),
        ("i64", 2**63 - 1, 2**63 - 1),
        ("i64", Decimal(-(2**63)), -(2**63)),
        ("f32", np.float32(-0.5), -0.5),
        ("f64", float("inf"), float("inf")),
        ("f64", Decimal("Infinity"), float("inf")),
        ("dec10", Decimal("-1E-2"), Decimal("-0.01")),
        ("dec24", Decimal("12345678901234567890.1235"), Decimal("12345678901234567890.1235")),
        ("d", dt.date(1969, 12, 31), dt.date(1969, 12, 31)),
        ("d", np.datetime64("2024-02-29"), dt.date(2024, 2, 29)),
        ("d", "2024-02-29", dt.date(2024, 2, 29)),
        ("ts6", LEAP, LEAP),
        ("ts6", pd.Timestamp(LEAP), LEAP),
        ("ts6", np.datetime64(LEAP, "ns"), LEAP),
        ("ts6", LEAP.replace(hour=14, tzinfo=dt.timezone(dt.timedelta(hours=2))), LEAP),
        ("tod", dt.time(23, 59, 59, 999000), dt.time(23, 59, 59, 999000)),
        ("s", "a_c", "a_c"),
        ("s", np.str_("ab"), "ab"),
        ("s", pa.scalar("ab"), "ab"),
        ("bin", b"\xff\xfe", b"\xff\xfe"),
        ("bin", bytearray(b"\xff\xfe"), b"\xff\xfe"),
    ],
    ids=repr,
)
def test_parameter_finds_the_stored_value(column, param, stored):
    expected = {id_ for id_, row in stored_rows("all_types").items() if row[column] == stored}
    assert expected
    table = lakesift.open(TABLES / "all_types")
    assert set(ids(table.scan(where=f"{column} = ?", params=[param]))) == expected


def test_parameters_at_the_edges():
    table = lakesift.open(TABLES / "all_types")
    numbers = table.count("i64 IS NOT NULL")
    assert table.count("i64 < ?", params=[2**63]) == numbers
    assert table.count("i64 > ?", params=[-(10**5000)]) == numbers
    assert table.count("ts6 = ?", params=[pd.Timestamp(LEAP) + pd.Timedelta(1, "ns")]) == 0
    assert table.count("s = ?", params=["x' OR 'a' = 'a"]) == 0
    for null in (None, pd.NaT, np.datetime64("NaT", "s")):
        assert table.count("ts6 = ? OR ts6 <> ?", params=(null, null)) == 0


@pytest.mark.parametrize(
    ("path", "options", "error", "message"),
    [
        (TABLES / "nowhere", {}, lakesift.NotFound, "nowhere"),
        (TABLES, {}, lakesift.NotFound, "tables"),
        (PLAIN, {"snapshot": 999}, lakesift.NotFound, "999"),
        (PLAIN, {"tag": "v9"}, lakesift.NotFound, "v9"),
        (PLAIN, {"branch": "dev"}, lakesift.NotFound, "dev"),
        (PLAIN, {"as_of": dt.datetime(2000, 1, 1, tzinfo=dt.UTC)}, lakesift.NotFound, "snapshot"),
        (PLAIN, {"as_of": dt.datetime(2000, 1, 1)}, lakesift.InvalidArgument, "time zone"),
        (PLAIN, {"snapshot": 1, "tag": "v1"}, lakesift.InvalidArgument, "only one"),
        (f"{PLAIN}\0", {}, lakesift.InvalidArgument, "NUL"),
        ("ftp://127.0.0.1/table", {}, lakesift.Unsupported, "ftp"),
        (None, {}, TypeError, "path"),
        (PLAIN, {"snapshot": "1"}, TypeError, "snapshot"),
        (PLAIN, {"as_of": "2024-01-01"}, TypeError, "as_of"),
        (PLAIN, {"storage": "x"}, TypeError, "storage"),
    ],
)
def test_open_errors(path, options, error, message):
    with pytest.raises(error, match=message):
        lakesift.open(path, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"limit": -1}, "limit"), ({"select": ["id", "ID"]}, "twice"), ({"select": ["x"]}, '"x"')],
)
def test_scan_refuses_before_it_is_read(plain, options, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        plain.scan(**options)


@pytest.mark.parametrize(
    "name", ["InvalidArgument", "NotFound", "Corrupt", "Unsupported", "Conflict", "IoError"]
)
def test_errors_pickle(name):
    kind = getattr(lakesift, name)
    copy = pickle.loads(pickle.dumps(kind("why")))
    assert (type(copy), str(copy)) == (kind, "why")
    assert isinstance(copy, lakesift.Error)
    assert isinstance(copy, ValueError) == (name == "InvalidArgument")


def test_configure_applies_all_or_nothing(configure):
    assert configure(3, 1000) == {"threads": 3, "cache_bytes": 1000}
    for bad in ({"threads": 0}, {"threads": 2**40}, {"threads": 2, "cache_bytes": -1}):
        with pytest.raises(lakesift.InvalidArgument):
            configure(**bad)
    assert configure() == {"threads": 3, "cache_bytes": 1000}


def test_environment_sets_the_defaults():
    printed = run_python(
        "import lakesift; print(*lakesift.configure().values())",
        env={"LAKESIFT_THREADS": "5", "LAKESIFT_CACHE_BYTES": "4096"},
    )
    assert printed == "5 4096"


def test_results_cross_by_capsule_when_pyarrow_has_its_own_arrow(plain):
    printed = run_python(
        """
        import sys, pyarrow.lib
        pyarrow.lib.__file__ = "another/pyarrow/lib.so"
        import lakesift
        through_capsules = []
        to_reader = lakesift._convert.to_reader
        lakesift._convert.to_reader = lambda r: through_capsules.append(r) or to_reader(r)
        table = lakesift.open(sys.argv[1])
        found = table.search([0] * 16, exact=True)
        assert table.search([0] * 16, where="FALSE").schema == found.schema
        print(len(through_capsules), found.to_pylist())
        """,
        PLAIN,
    )
    assert printed == f"2 {plain.search([0] * 16, exact=True).to_pylist()}"
