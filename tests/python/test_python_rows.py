"""Rows that a generator reuses, and columns whose Python values are of several kinds."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakesift
from stand_ins import Tensor

DAY = dt.date(2024, 1, 13)
NOON = dt.datetime(2024, 1, 13, 12)
MANY = 2048  # More than are converted at once.


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


def columns(table):
    return table.scan().read_all().to_pydict()


def rows_of(values):
    return [{"x": value, "v": [1.0]} for value in values]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda matrix: matrix,
        lambda matrix: matrix[0],
        Tensor,
        lambda matrix: {"embedding": matrix},
        lambda matrix: {"n": 1, "embedding": matrix[0]},
        lambda matrix: [{"n": 1, "embedding": matrix[0]}],
        lambda matrix: pd.DataFrame(matrix.T.reshape(1, 2), copy=False),
    ],
)
def test_a_generator_may_refill_its_array(wrap, path):
    def items():
        matrix = np.zeros((1, 2), np.float32)
        for n in range(3):
            matrix[:] = n
            yield wrap(matrix)

    assert columns(lakesift.create(path, items()))["embedding"] == [[0, 0], [1, 1], [2, 2]]


def test_a_generator_may_refill_its_dicts_and_lists(path):
    def rows():
        row = {"v": [0.0], "metadata": {"tags": []}}
        for n in range(2):
            row["v"][0] = float(n)
            row["metadata"]["tags"].append(n)
            yield row

    assert columns(lakesift.create(path, rows())) == {
        "v": [[0], [1]],
        "metadata": [{"tags": [0]}, {"tags": [0, 1]}],
    }


def test_the_rows_of_a_frame_keep_their_names(path):
    frame = pd.DataFrame({"id": [1, 2], "v": [[0.5], [1.5]]})
    table = lakesift.create(path, (row for _, row in frame.iterrows()))
    assert columns(table) == frame.to_dict("list")


def test_a_row_of_nested_lists_is_not_a_batch(path):
    row = {"spans": [[1, 2], [3, 4]], "v": [0.5, 1.5]}
    table = lakesift.create(path, {name: [value] for name, value in row.items()})
    table.append([row])
    table.append(iter([{name: [value] for name, value in row.items()}]))
    assert table.scan().read_all().to_pylist() == [row] * 3


@pytest.mark.parametrize("container", [list, iter])
@pytest.mark.parametrize(
    ("first", "last", "stored"),
    [(float("nan"), "a", None), (Decimal("1.5"), 25, Decimal("1.5"))],
)
def test_a_late_value_of_another_kind(first, last, stored, container, path):
    table = lakesift.create(path, container(rows_of([first] * MANY + [last])))
    assert columns(table)["x"] == [stored] * MANY + [last]


@pytest.mark.parametrize("container", [list, iter])
@pytest.mark.parametrize(
    "values",
    [
        [NOON, 5.5],
        [pd.Timestamp(NOON), 5],
        [[DAY, 5]],
        [uuid.UUID(int=1), 10**31],
        [Decimal("0.1234567890123456789012")] * MANY + [2.5],
    ],
)
def test_values_that_no_type_holds_are_refused(values, container, path):
    with pytest.raises(lakesift.InvalidArgument, match="column x"):
        lakesift.create(path, container(rows_of(values)))


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ([None, DAY, NOON], [None, dt.datetime(2024, 1, 13), NOON]),
        ([{"at": DAY}, {"at": NOON}], [{"at": dt.datetime(2024, 1, 13)}, {"at": NOON}]),
        ([uuid.UUID(int=1)], [str(uuid.UUID(int=1))]),
    ],
)
def test_the_items_of_lists_lose_nothing(given, stored, path):
    assert columns(lakesift.create(path, rows_of([None, given, []])))["x"] == [None, stored, []]


@pytest.mark.parametrize("form", ["frame", "chunks", "generator"])
def test_a_merge_sees_a_late_fraction(form, path):
    values = [1.0] * (MANY if form == "generator" else 140_000) + [10.25]
    data = {
        "frame": pd.DataFrame({"x": values}),
        "chunks": pa.table({"x": pa.chunked_array([values[:5], [], values[5:]])}),
        "generator": ({"x": value} for value in values),
    }
    table = lakesift.create(path, rows_of([10]))
    table.append(data[form], merge_schema=True)
    assert columns(table)["x"] == [10, *values]


def test_a_merge_loses_no_row_of_a_long_stream(path):
    filler = "a" * 2**20
    batches = ({"x": [n + 0.5], "v": [[1.0]], "text": [filler]} for n in range(80))
    table = lakesift.create(path, rows_of([10]))
    table.append(batches, merge_schema=True)
    assert table.scan(select=["x"]).read_all()["x"].to_pylist() == [10, *np.arange(80) + 0.5]


def test_a_failure_while_a_merge_reads_ahead_changes_nothing(path):
    def batches():
        yield pa.record_batch({"x": [0.5]})
        raise KeyError("no more")

    table = lakesift.create(path, rows_of([10]))
    reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.float64()}), batches())
    with pytest.raises(KeyError, match="no more"):
        table.append(reader, merge_schema=True)
    assert table.schema.field("x").type == pa.int64()
    assert columns(table)["x"] == [10]
