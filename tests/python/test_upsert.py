import datetime as dt
import decimal

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from documents import SHAPES, arrow, assert_holds, covered_rows, documents, facts, make
from support import contents, ids

pytestmark = pytest.mark.filterwarnings("ignore:data has no vector column:UserWarning")


@pytest.mark.parametrize("shape", SHAPES)
def test_one_commit_replaces_the_keys_rows_and_leaves_indexes_valid(request, shape):
    table = make(request, shape, documents(range(600)))
    before = table.pin()
    new = documents([5, 300, 599, 700], version=1)
    new[0]["part"] = 0  # It moves to another partition.
    assert table.upsert(arrow(new), "id") == before.snapshot_id + 1
    assert_holds(table, [row for row in documents(range(599)) if row["id"] not in (5, 300)] + new)
    assert_holds(before, documents(range(600)))
    assert covered_rows(table) == {"id": 597, "price": 597, "v": 597}
    assert not any(index["set_aside"] for index in facts(table)["indexes"])
    last = table.history().to_pylist()[-1]
    assert (last["kind"], last["rows_added"], last["rows_deleted"]) == ("OVERWRITE", 4, 3)


def test_all_the_rows_of_a_key_are_replaced_together(tmp_path):
    chunks = pa.table({"doc": ["a", "a", "a", "b", None], "id": [1, 2, 3, 4, 5]})
    table = lakesift.create(tmp_path / "t", chunks)
    table.upsert(pa.table({"doc": ["a", "c", "a"], "id": [6, 7, 8]}), "doc")
    assert ids(table.scan()) == [4, 5, 6, 7, 8]


def test_a_key_of_several_columns_matches_only_as_a_whole(tmp_path):
    rows = pa.table({"a": ["x", "x", "y", "y"], "b": [1, 2, 1, 2], "id": [0, 1, 2, 3]})
    table = lakesift.create(tmp_path / "t", rows)
    table.upsert(pa.table({"a": ["x", "y"], "b": [1, 2], "id": [4, 5]}), ["a", "b"])
    assert ids(table.scan()) == [1, 2, 4, 5]


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ([0.0, float("nan"), 1.5], [-0.0, float("nan")]),
        (["", "a" * 40, "a" * 41], ["", "a" * 40]),
        ([decimal.Decimal(n) for n in (2**64 + 1, -1, 1)], [decimal.Decimal(2**64 + 1), -1]),
        ([dt.datetime(2020, 1, d) for d in (1, 2, 3)], [dt.datetime(2020, 1, d) for d in (1, 2)]),
    ],
)
@pytest.mark.parametrize("key", [["k"], ["k", "same"]])
def test_keys_are_equal_as_in_a_filter(tmp_path, stored, given, key, indexed):
    stored = pa.array(stored)
    table = lakesift.create(
        tmp_path / "t", pa.table({"k": stored, "same": [1] * 3, "id": [0, 1, 2]})
    )
    if indexed:
        table.create_index("k", "btree")
    table.upsert(pa.table({"k": pa.array(given, stored.type), "same": [1, 1], "id": [3, 4]}), key)
    assert ids(table.scan()) == [2, 3, 4]


def test_more_keys_than_a_list_is_made_of(tmp_path):
    table = lakesift.create(
        tmp_path / "t", pa.table({"id": np.arange(300_000), "n": [0] * 300_000})
    )
    keys = np.random.default_rng(1).permutation(400_000)[:100_000]
    table.upsert(pa.table({"id": keys, "n": [1] * len(keys)}), "id")
    found = table.scan().read_all().sort_by("id")
    expected = np.union1d(np.arange(300_000), keys)
    assert np.array_equal(found["id"], expected)
    assert np.array_equal(found["n"], np.isin(expected, keys))


def test_an_index_finds_the_keys_without_the_data_files(tmp_path):
    keys = np.random.default_rng(2).permutation(200_000)
    table = lakesift.create(tmp_path / "t", pa.table({"id": keys}))
    table.create_index("id", "btree")
    (data,) = tmp_path.glob("t/bucket-0/*")
    hidden = data.rename(tmp_path / "hidden")
    table.upsert(pa.table({"id": [3, 77_777]}), "id")
    hidden.rename(data)
    assert sorted(ids(table.scan())) == list(range(200_000))


def test_without_rows_or_matches_it_is_no_commit_or_an_append(tmp_path):
    table = lakesift.create(tmp_path / "t", arrow(documents(range(3))))
    assert table.upsert(arrow([]), "id") == 1
    assert table.upsert(arrow(documents([9])), "id") == 2
    assert table.history()["kind"].to_pylist() == ["APPEND", "APPEND"]


@pytest.mark.parametrize(
    ("data", "key", "cause"),
    [
        ({"id": [1, None]}, "id", 'NULL.*"id"|"id".*NULL'),
        ({"id": [1]}, "idd", "idd"),
        ({"price": [1]}, "id", '"id"'),
        ({"id": [1], "v": [[0.0] * 32]}, "v", '"v"'),
        ({"id": [1], "colour": ["red"]}, "id", "colour"),
        ({"id": [1], "part": [2**40]}, "id", "part"),
        ({"id": [1], "v": [[0.0]]}, "id", '"v"'),
        ({"id": [1]}, [], "key"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(tmp_path, data, key, cause):
    table = lakesift.create(tmp_path / "t", arrow(documents(range(3))))
    before = contents(tmp_path)
    with pytest.raises(lakesift.InvalidArgument, match=cause):
        table.upsert(pa.table(data), key)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["ascending", "btree", "btree of strings", "btree of floats"])
def test_scattered_keys_are_found_again_and_again(tmp_path, kind):
    """Such lists are found by bisection: in a sorted column, or in a BTree's undecoded blocks."""
    numbers = np.arange(-150_000, 150_000) // 2 * 3
    form = {"btree of strings": str, "btree of floats": float}.get(kind, int)
    rows = pa.table({"k": list(map(form, numbers)), "id": range(len(numbers))})
    table = lakesift.create(tmp_path / "t", rows)
    if kind != "ascending":
        table.create_index("k", "btree", options={"btree-index.block-size": "4 kb"})
    random, live = np.random.default_rng(6), np.ones(len(numbers), bool)
    for ends in ([0], [numbers[0], numbers[0] - 3], [numbers[-1], numbers[-1] + 3], []):
        keys = [*ends, *random.integers(numbers[0], numbers[-1], 40)]
        table.upsert(pa.table({"k": list(map(form, keys)), "id": [-1] * len(keys)}), "k")
        live &= ~np.isin(numbers, keys)
        assert ids(table.scan(where="id >= 0")) == np.flatnonzero(live).tolist()
    where = "k < -224990 OR k IN (300, 301) OR k BETWEEN 900 AND 910 OR k > 224990"
    passing = (abs(numbers) > 224990) | (numbers == 300) | ((numbers >= 900) & (numbers <= 910))
    if form is not str:
        found = table.scan(where=f"({where}) AND id >= 0")
        assert ids(found) == np.flatnonzero(live & passing).tolist()
