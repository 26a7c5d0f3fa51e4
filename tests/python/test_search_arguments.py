"""How Python's values become list parameters, rows of query_params, groups, ranges and pages."""

import array
import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakesift
import surface
from support import ids

ROWS = 12
START = np.datetime64("2024-01-01T00:00:00.000000001")
QUERIES = np.zeros((3, 2), np.float32)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Row n lies at [n, 0], so the rows nearest to the origin come in the order of their ids."""
    numbers = np.arange(ROWS)
    rows = {
        "id": numbers,
        "v": [[float(n), 0.0] for n in numbers],
        "tenant": ["abc"[n % 3] for n in numbers],
        "seen": START + numbers,
        "key": pa.array([uuid.UUID(int=int(n)).bytes for n in numbers], pa.uuid()),
    }
    return lakesift.create(tmp_path_factory.mktemp("arguments") / "t", pa.table(rows))


@pytest.fixture(params=["locally", "by an executor"])
def way(request):
    if request.param == "locally":
        return {}
    executor = object.__new__(lakesift.RayExecutor)
    executor._scheduler = surface.LocalScheduler()
    return {"executor": executor}


def by_query(found, queries=3):
    rows = found.to_pylist()
    return [[row["id"] for row in rows if row["_query"] == number] for number in range(queries)]


LISTS = {
    "list": [1, 5],
    "tuple": (np.int8(1), Decimal(5)),
    "set": {1, 5},
    "range": range(1, 6, 4),
    "keys": {1: 0, 5: 0}.keys(),
    "values": {0: 1, 1: 5}.values(),
    "array": array.array("i", [1, 5]),
    "with null and a huge number": [1, None, 5, 10**30],
    "numpy": np.array([1, 5], np.uint64),
    "masked": np.ma.masked_equal([1, 2, 5], 2),
    "pandas": pd.Series([1, None, 5], index=[7, 8, 9]),
    "pandas index": pd.Index([1, 5]),
    "polars": pl.Series([1, None, 5]),
    "arrow": pa.array([0, 1, 5]).slice(1),
    "chunked": pa.chunked_array([[1], [None, 5]]),
    "arrow scalar": pa.array([[0], [1, 5]])[1],
}


@pytest.mark.parametrize("spelling", LISTS)
def test_list_spellings(table, spelling):
    assert ids(table.scan(where="id IN (?)", params=[LISTS[spelling]])) == [1, 5]


@pytest.mark.parametrize(
    "empty", [[], set(), np.array([]), pa.array([], pa.int8())], ids=lambda e: type(e).__name__
)
def test_an_empty_list_holds_nothing(table, empty):
    assert table.count("id IN (?)", params=[empty]) == 0


@pytest.mark.parametrize("make", [np.array, pa.array, pd.Series, pl.Series, list])
def test_a_list_of_timestamps_keeps_nanoseconds(table, make):
    moments = make(START + np.array([1, 5]))
    assert ids(table.scan(where="seen IN (?)", params=[moments])) == [1, 5]


def test_lists_serve_every_verb(table, tmp_path):
    where = {"where": "key IN (?)", "params": [[uuid.UUID(int=1), uuid.UUID(int=5)]]}
    assert ids(table.search([0, 0], **where)) == [1, 5]
    assert table.prepare(**where).count() == 2
    copy = lakesift.create(tmp_path / "t", table.scan(select=["id", "v", "tenant"]))
    copy.update({"tenant": "z"}, where="id IN (?)", params=[[1, 5]])
    copy.delete("tenant IN (?)", params=[["a", "b", "c"]])
    assert ids(copy.scan()) == [1, 5]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, [2]], r"params\[1\]\[1\] must be None, .*, not list"),
        (np.zeros((2, 2)), r"params\[1\]\[0\] must be"),
        ({"a": 1}, r"params\[1\] must be .* or a list of these, not dict"),
        ([dt.time(1, tzinfo=dt.UTC)], r"params\[1\]\[0\] is a time with a zone"),
        (["\ud800"], "params is not valid Unicode"),
    ],
    ids=ascii,
)
def test_a_bad_item_is_named(table, value, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        table.count("id > ? AND id IN (?)", params=[0, value])


PAIRS = [("b", 1), ("a", 3), ("b", 7)]
COLUMNS = {"tenant": ["b", "a", "b"], "id": [1, 3, 7]}
ROWS_OF_TWO = {
    "tuples": lambda: PAIRS,
    "lists": lambda: [list(pair) for pair in PAIRS],
    "iterator": lambda: zip(*COLUMNS.values(), strict=True),
    "numpy scalars": lambda: [(np.str_(tenant), np.int32(id_)) for tenant, id_ in PAIRS],
    "matrix": lambda: np.array(PAIRS, object),
    "records": lambda: np.array(PAIRS, [("tenant", "U1"), ("id", "i2")]),
    "table": lambda: pa.table(COLUMNS),
    "batch": lambda: pa.record_batch(COLUMNS),
    "reader": lambda: pa.table(COLUMNS).to_reader(max_chunksize=2),
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[9, 4, 6]).astype({"tenant": "category"}),
    "named tuples": lambda: pd.DataFrame(COLUMNS).itertuples(index=False),
    "polars": lambda: pl.DataFrame(COLUMNS),
}


@pytest.mark.parametrize("spelling", ROWS_OF_TWO)
def test_spellings_of_rows(table, spelling):
    where = "id < ? AND tenant = ? AND id <> ?"
    found = table.search(QUERIES, where=where, params=[9], query_params=ROWS_OF_TWO[spelling]())
    assert by_query(found) == [[4, 7], [0, 6], [1, 4]]


@pytest.mark.parametrize("make", [list, tuple, iter, np.array, pa.array, pd.Series, pl.Series])
@pytest.mark.parametrize(("column", "values"), [("tenant", ["c", "a", "b"]), ("id", [2, 0, 1])])
def test_a_flat_sequence_has_one_value_for_each_query(table, make, column, values):
    found = table.search(QUERIES, 1, where=f"{column} = ?", query_params=make(values))
    assert by_query(found) == [[2], [0], [1]]


@pytest.mark.parametrize(
    "make",
    [
        lambda lists: [(items,) for items in lists],
        lambda lists: [set(items) for items in lists],
        pa.array,
        pd.Series,
        pl.Series,
        lambda lists: pa.table({"ids": lists}),
    ],
)
def test_a_list_for_each_query(table, make):
    found = table.search(QUERIES, where="id IN (?)", query_params=make([[5, 1], [], [2]]))
    assert by_query(found) == [[1, 5], [], [2]]


@pytest.mark.parametrize(
    "values",
    [[1, None, 2], pa.array([1, None, 2]), pd.Series([1, None, 2]), [1, pd.NA, 2]],
    ids=lambda values: type(values).__name__,
)
def test_a_missing_value_is_null(table, values):
    found = table.search(QUERIES, 1, where="id <> ? AND id > 0", query_params=values)
    assert by_query(found) == [[2], [], [1]]


@pytest.mark.parametrize(
    ("query_params", "message"),
    [
        ([1, 2, object()], r"query 2: query_params\[2\] must be"),
        ([(1,), ({},), (3,)], r"query 1: query_params\[1\]\[0\] must be"),
        ([{"id": 1}] * 3, "query 0: .*not dict"),
        (["a", "\ud800", "c"], "query 1: a value is not valid Unicode"),
        ([1, "x", 3], "query 1"),
        ([(1,), (1,), (1, 2)], "query 2"),
        ([1, 2], "(?=.*query_params)(?=.*2)(?=.*3)"),
        (np.array(1), "a row for each query"),
        (pa.table({}), "no columns"),
    ],
    ids=ascii,
)
def test_bad_query_params(table, query_params, message):
    for verb in (table.search, table.explain):
        with pytest.raises(lakesift.InvalidArgument, match=message):
            verb(QUERIES, where="id = ?", query_params=query_params)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"k": 2, "group_by": "tenant"}, [0, 1]),
        ({"k": 2, "group_by": "tenant", "group_size": 2}, [0, 3, 1, 4]),
        ({"k": 3, "offset": 4}, [4, 5, 6]),
        ({"k": None, "min_score": 1 / (1 + 10.5**2)}, list(range(11))),
        ({"k": 2, "where": "tenant = ?", "query_params": ["b"]}, [1, 4]),
        (
            {"query": None, "similar_to": "id = ?", "where": "tenant = ?", "params": [9, "a"]},
            [6, 3, 0],
        ),
    ],
    ids=str,
)
def test_each_argument_reaches_the_engine(table, way, arguments, expected):
    arguments = {"query": [[0, 0]], **arguments, **way}
    assert ids(table.search(**arguments)) == expected
    assert isinstance(table.explain(**arguments, analyze=True), lakesift.Plan)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "without similar_to, query must be"),
        ({"query": [0, 0], "similar_to": "id = 1"}, "not both"),
        ({"similar_to": 7}, "similar_to must be a str"),
        ({"query": [0, 0], "k": None}, "without min_score, k must be"),
    ],
    ids=str,
)
def test_arguments_that_go_together(table, arguments, message):
    for verb in (table.search, table.explain):
        with pytest.raises(lakesift.InvalidArgument, match=message):
            verb(**arguments)
