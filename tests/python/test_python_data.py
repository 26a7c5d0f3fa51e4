"""Python's own containers as a table's rows and as queries, and a table as their source."""

import collections
import dataclasses
import datetime as dt
import itertools
import sys
import threading
import types
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakesift
from stand_ins import Dataset, EndlessRows, SparseRow, Tensor
from support import contents, grown_table, ids, line

BEYOND_THE_SAMPLE = 70_000


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


def stored(table):
    return sorted(table.scan().read_all().to_pylist(), key=lambda row: row["id"])


def rows_of(numbers, tag):
    return [{"id": n, "v": [n + 0.5, 0.0], "tag": tag} for n in numbers]


def columns_of(rows, matrix=list):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return columns | {"v": matrix(columns["v"])}


def with_vectors(rows, make):
    return [row | {"v": make(row["v"])} for row in rows]


def in_pieces(make):
    return lambda rows: (make(part) for part in (rows[:1], rows[1:]))


def shuffled_dataset(rows):
    everything = pa.Table.from_pylist([*rows_of([99], "left out"), *rows[::-1]])
    return Dataset(everything, range(len(rows), 0, -1))


Named = collections.namedtuple("Named", "id v tag")
Plain = dataclasses.make_dataclass("Plain", ["id", "v", "tag"])
CONTAINERS = {
    "dicts": list,
    "dicts of arrays": lambda rows: with_vectors(rows, np.float32),
    "dicts of tensors": lambda rows: with_vectors(rows, lambda v: Tensor(v, True, True)),
    "named tuples": lambda rows: [Named(**row) for row in rows],
    "dataclasses": lambda rows: tuple(Plain(**row) for row in rows),
    "columns": columns_of,
    "columns with a matrix": lambda rows: columns_of(rows, np.array),
    "columns with a strided matrix": lambda rows: columns_of(rows, np.asfortranarray),
    "columns with a tensor": lambda rows: columns_of(rows, lambda v: Tensor(v, True)),
    "columns of series": lambda rows: dict(pd.DataFrame(rows).items()),
    "columns of polars": lambda rows: pl.DataFrame(rows).to_dict(),
    "columns of generators": lambda rows: {k: iter(v) for k, v in columns_of(rows).items()},
    "records": lambda rows: np.array(
        [tuple(row.values()) for row in rows], [("id", ">i8"), ("v", "f4", 2), ("tag", "U9")]
    ),
    "generator of rows": iter,
    "generator of lists of rows": in_pieces(list),
    "generator of columns": in_pieces(lambda rows: columns_of(rows, np.array)),
    "generator of batches": in_pieces(pa.RecordBatch.from_pylist),
    "generator of pandas frames": in_pieces(pd.DataFrame),
    "generator of polars frames": in_pieces(pl.DataFrame),
    "list of tables": lambda rows: list(in_pieces(pa.Table.from_pylist)(rows)),
    "lazy frame": lambda rows: pl.LazyFrame(rows + rows_of([99], "x")).filter(pl.col("id") < 99),
    "dataset": shuffled_dataset,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_verb_takes_every_container(container, path):
    make = CONTAINERS[container]
    table = lakesift.create(path, make(rows_of([0, 1, 2], "new")))
    table.append(make(rows_of([3, 4], "appended")))
    table.upsert(make(rows_of([4, 5], "upserted")), "id")
    table.update(make(rows_of([0, 3, 77], "updated")), key="id")
    tags = ["updated", "new", "new", "updated", "upserted", "upserted"]
    assert stored(table) == [rows_of([n], tag)[0] for n, tag in enumerate(tags)]
    assert ids(table.search([2.4, 0], 2)) == [2, 1]


@pytest.mark.parametrize("container", ["dicts", "generator of pandas frames"])
def test_a_grown_table_on_s3(container, minio, tmp_path):
    grown_table(tmp_path / "t")
    table = lakesift.open(minio.upload(tmp_path / "t"), storage=minio.storage)
    table.upsert(CONTAINERS[container](rows_of([29, 30], "third")), "id")
    assert pl.DataFrame(table).sort("id")["tag"].to_list() == [
        *["even", "odd"] * 14,
        *["even", "third", "third"],
    ]


MATRICES = {
    "numpy": np.array,
    "float16": np.float16,
    "tensor": lambda matrix: Tensor(matrix, True, True),
    "lists": list,
    "frame": pd.DataFrame,
    "pandas series": pd.Series,
    "polars series": pl.Series,
    "arrow array": pa.array,
    "generator of vectors": lambda matrix: map(np.array, matrix),
    "generator of matrices": in_pieces(np.array),
    "generator of lists": in_pieces(list),
}


@pytest.mark.parametrize("container", MATRICES)
def test_a_matrix_gives_numbered_vectors(container, path):
    matrix = [[0.5, 1.0], [2.0, 3.0]]
    table = lakesift.create(path, MATRICES[container](matrix), vector_column="x")
    table.append(MATRICES[container](matrix))
    assert stored(table) == [{"id": n, "x": matrix[n % 2]} for n in range(4)]


def test_a_generator_of_paths_names_files(path, tmp_path):
    pd.DataFrame(rows_of([0], "a")).to_csv(tmp_path / "rows.csv", index=False)
    assert stored(lakesift.create(path, tmp_path.glob("*.csv"))) == rows_of([0], "a")


def test_rows_may_differ(path):
    noon, key = dt.datetime(2024, 2, 29, 12), uuid.uuid4()
    rows = [
        {"id": 0, "price": 10, "meta": {"a": 1}, "seen": noon.date(), "note": float("nan")},
        {"v": np.ones(2), "id": np.int8(1), "price": 10.5, "meta": {"b": "x"}, "seen": noon},
        {"id": 2, "v": np.ones(2, np.float32), "meta": {}, "key": key, "note": "n", "big": 2**70},
    ]
    nothing = dict.fromkeys(["v", "price", "seen", "note", "key", "big"])
    expected = [
        nothing | {"id": 0, "price": 10, "meta": {"a": 1, "b": None}, "seen": noon.replace(hour=0)},
        nothing | rows[1] | {"v": [1, 1], "meta": {"a": None, "b": "x"}},
        nothing
        | rows[2]
        | {"v": [1, 1], "meta": {"a": None, "b": None}, "key": str(key), "big": Decimal(2**70)},
    ]
    assert stored(lakesift.create(path, rows)) == expected


def test_nanoseconds_and_nan_are_kept(path):
    moment = pd.Timestamp("2024-01-01 00:00:00.000000001")
    table = lakesift.create(path, [{"v": [1.0], "x": float("nan"), "seen": moment}])
    assert table.count("x = 'NaN' AND seen = ?", params=[moment]) == 1


def test_a_date_does_not_cut_the_times_after_it(path):
    noon = dt.datetime(2024, 2, 29, 12)
    table = lakesift.create(path, {"v": [[1.0]] * 2, "r": [{"t": noon.date()}, {"t": noon}]})
    assert table.scan().read_all()["r"].to_pylist() == [{"t": noon.replace(hour=0)}, {"t": noon}]


def test_frames_may_differ(path):
    first = pd.DataFrame(rows_of([0], np.nan)).assign(price=10, meta=[{"a": 1}])
    second = pd.DataFrame(rows_of([1], "x")).assign(price=10.5, meta=[{"b": 2}], more=True)
    third = pl.DataFrame(rows_of([2], "y")).cast({"tag": pl.Categorical})
    found = lakesift.create(path, iter([first, second, third])).scan().read_all()
    assert found.drop_columns(["id", "v"]).to_pydict() == {
        "tag": [None, "x", "y"],
        "price": [10, 10.5, None],
        "meta": [{"a": 1, "b": None}, {"a": None, "b": 2}, None],
        "more": [None, True, None],
    }


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_dicts_that_are_all_empty(make, path):
    rows = [row | {"metadata": {}} for row in rows_of([0, 1], "a")]
    table = lakesift.create(path, make(rows))
    table.append(make(rows))
    assert table.count("metadata IS NULL") == 4


def test_dicts_fill_a_map(path):
    rows = [{"id": 0, "v": [1.0], "m": {}}, {"id": 1, "v": [1.0], "m": {"a": 1}}]
    table = lakesift.create(path, rows, types={"m": "MAP<STRING, INT>"})
    table.append({"id": [2], "m": [{"b": 2}]})
    assert [row["m"] for row in stored(table)] == [[], [("a", 1)], [("b", 2)]]


def then(last, threads=None):
    """Enough rows to settle the columns, and then `last`."""
    numbers = np.arange(BEYOND_THE_SAMPLE)
    yield {"id": numbers, "v": np.ones((len(numbers), 2)), "price": numbers}
    if threads is not None:
        threads.append(threading.current_thread())
    if isinstance(last, BaseException):
        raise last
    yield pd.DataFrame([{"id": -1, "v": [0.0, 0.0]} | last])


def test_later_rows_take_the_tables_types(path):
    types, threads = {"price": "DOUBLE", "note": "STRING"}, []
    table = lakesift.create(path, then({"price": 10.5, "note": "a"}, threads), types=types)
    table.append(then({"NOTE": "b"}, threads))
    found = table.scan(where="id < 0", select=["price", "note"]).read_all()
    assert found.to_pydict() == {"price": [10.5, None], "note": ["a", "b"]}
    assert table.count() == 2 * (BEYOND_THE_SAMPLE + 1)
    assert threads == [threading.current_thread()] * 2  # As a database's cursor needs.


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"price": 10.5}, r'row 70001 .*"price": 10.5 does not fit BIGINT'),
        ({"note": "a"}, "column note: the first rows lack it.*types"),
        ({"v": [1.0]}, "row 70001 .* has 1 values"),
    ],
    ids=str,
)
def test_a_later_row_that_does_not_fit(last, message, path):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        lakesift.create(path, then(last))
    with pytest.raises(lakesift.NotFound):
        lakesift.open(path)


def test_a_generator_is_not_read_to_its_end_first(path):
    table = lakesift.create(path, line([0]))
    endless = ({"id": n, "colour": "red"} for n in itertools.count())
    with pytest.raises(lakesift.InvalidArgument, match="colour"):
        table.append(endless)


@pytest.mark.parametrize("error", [ValueError("mine"), KeyboardInterrupt()], ids=repr)
def test_a_generators_exception_passes_through(error, path):
    def at_once():
        yield {"id": 1}
        raise error

    table = lakesift.create(path, [{"id": 0, "v": [1.0, 0.0], "price": 1}])
    before = contents(path)
    for verb in (
        table.append,
        lambda data: table.upsert(data, "id"),
        lambda data: table.update(data, key="id"),
    ):
        for data in (at_once(), then(error), {"id": at_once()}):
            with pytest.raises(type(error)) as raised:
                verb(data)
            assert raised.value is error
    assert contents(path) == before


def test_no_rows_change_nothing(path):
    table = lakesift.create(path, line([0]))
    for nothing in ([], iter([]), {}, Dataset(line([1]), [])):
        table.append(nothing)
    table.upsert([], "id")
    table.update([], key="id")
    assert stored(table) == line([0]).to_pylist()
    with pytest.raises(lakesift.InvalidArgument, match="no rows to learn"):
        lakesift.create(path.with_name("other"), [])


@pytest.mark.parametrize("make", [list, lambda rows: (pd.DataFrame([row]) for row in rows)])
def test_an_update_clears_no_value_that_a_row_leaves_out(make, path):
    table = lakesift.create(path, line([0, 1]))
    with pytest.raises(lakesift.InvalidArgument, match="column tag: only some rows have it"):
        table.update(make([{"id": 0, "tag": "a"}, {"id": 1}]), key="id")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"id": 1, "v": [1.0, 2.0]}, "column id: .*put a single row in a list"),
        ({"id": [1, 2], "v": [[1.0]]}, "column v has 1 values, but column id has 2"),
        ({1: [1]}, "each key of data must be"),
        ([{"id": 1}, {"id": "a"}], "column id"),
        ({"day": [dt.date(2024, 1, 1), 5]}, "column day: some values are dates"),
        ([{"id": object()}], "column id"),
        ([{"id": 1}, 5], "each item of data must be .*, not int"),
        ([(1, "a")], "make each row a dict"),
        ([{}], "without any column"),
        ([pa.table({"id": [1]}), pa.table({"id": ["a"]})], "column id"),
        ([[1.0, 2.0], [1.0]], "row 2 .* has 1 values"),
        (np.array([["a"]]), "matrix of numbers"),
        (np.zeros((2, 0)), "no values"),
        (np.ma.masked_equal([[1.0, 2.0]], 2), "is null"),
        ({"train": Dataset(line([1]), [0])}, r"several splits.*data\['train'\]"),
        (SparseRow(), "data is sparse.*toarray"),
        ({"v": SparseRow()}, "column v, is sparse"),
        ([{"id": 1, "v": SparseRow()}], "column v: a value is sparse"),
        (b"id\n1", "data must be .*, not bytes"),
        (pa.int64(), "data must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_named(data, message, path):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        lakesift.create(path, data)


def test_a_schema_alone_makes_an_empty_table(path):
    schema = pa.schema([("id", pa.int32(), False), ("v", pa.list_(pa.float32(), 2))])
    table = lakesift.create(path, schema)
    assert (table.count(), table.schema.field("id")) == (0, schema.field("id"))
    with pytest.raises(lakesift.InvalidArgument, match="has 3 values"):
        table.append([{"id": 1, "v": [1, 2, 3]}])
    table.append([{"id": 1, "v": [1, 2]}])
    assert ids(table.search([0, 0])) == [1]


@pytest.mark.parametrize("options", [{"requires_grad": True}, {"bfloat16": True}], ids=str)
def test_tensors_are_queries(options, path):
    table = lakesift.create(path, line(range(5)))
    one, two = Tensor([3, 0], **options), Tensor([[3, 0], [1, 0]], **options)
    assert ids(table.search(one, 1)) == ids(table.search(list(one), 1)) == [3]
    assert ids(table.search(two, 1)) == ids(table.search(list(two), 1)) == [3, 1]
    assert ids(table.search([[3, 0], Tensor([1, 0], **options), list(one)], 1)) == [3, 1, 3]


def holds_itself():
    endless = [1.0]
    endless.append(endless)
    return [endless]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (SparseRow(), r"query is sparse.*\.toarray\(\)"),
        ([SparseRow(), SparseRow()], "query 0 is sparse"),
        (Tensor([1, 0], layout="torch.sparse_coo"), r"query is sparse.*\.to_dense\(\)"),
        (EndlessRows(), "one dimension"),
        (holds_itself(), "one dimension"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_queries_that_are_no_dense_vectors(plain, query, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        plain.search(query)


def test_other_libraries_read_a_table(path):
    items = grown_table(path)
    pinned = items.pin()
    items.delete("id >= 20")
    expected = line(range(20)).to_pylist()
    assert pa.table(items).sort_by("id").to_pylist() == expected
    assert pl.DataFrame(items).sort("id").to_dicts() == expected
    assert stored(lakesift.create(path.with_name("copy"), items)) == expected
    with duckdb.connect() as database:
        sums = "SELECT tag, sum(id) FROM items WHERE v[1] > 0 GROUP BY tag ORDER BY tag"
        assert database.sql(sums).fetchall() == [("even", 90), ("odd", 100)]
        assert database.from_arrow(pinned).count("*").fetchall() == [(30,)]


def test_rows_are_taken_while_another_thread_imports_pandas(tmp_path, monkeypatch):
    table = lakesift.create(tmp_path / "t", line([0]))
    monkeypatch.setitem(sys.modules, "pandas", types.ModuleType("pandas"))
    table.append([{"id": 1, "v": np.array([1.0, 0.0])}, {"id": 2, "v": None}])
    table.append({"id": [3], "v": [[3.0, 0.0]]})
    assert table.count("id IN (?)", params=[[1, 2, 3, None]]) == 3
