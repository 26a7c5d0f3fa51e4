import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from documents import (
    SHAPES,
    advised,
    arrow,
    assert_all_fresh,
    assert_holds,
    covered_rows,
    documents,
    make,
    rival_during,
    row_ids,
    vector,
)
from support import contents

pytestmark = pytest.mark.filterwarnings("ignore:data has no vector column:UserWarning")

ACTION = "global-index.column-update-action"


@pytest.mark.parametrize("shape", SHAPES)
def test_only_the_touched_rows_of_the_touched_indexes_go_stale(request, shape):
    rows = documents(range(600))
    table = make(request, shape, rows)
    ids_before = row_ids(table)
    table.update({"price": 7, "text": None}, where="id >= ? AND id < 20", params=[10])
    for row in rows[10:20]:
        row.update(price=7, text=None)
    assert_holds(table, rows)
    assert covered_rows(table) == {"id": 600, "price": 590, "v": 600}

    changed = [{"id": n, "v": vector(n, 1), "price": 2} for n in (599, 0, 300, 15)]
    table.update(arrow([*changed, {"id": 9999, "v": None, "price": 2}]), key="id")
    for change in changed:
        rows[change["id"]].update(change)
    assert_holds(table, rows)
    assert covered_rows(table) == {"id": 600, "price": 587, "v": 596}
    assert table.search(vector(0), 1, select=["v"])["v"].to_pylist() != [vector(0)]
    assert row_ids(table) == ids_before
    assert table.history()["rows_updated"].to_pylist()[-2:] == [10, 4]
    assert "index" in advised(table)

    refreshed = table.refresh_indexes()
    assert_all_fresh(table)
    assert table.refresh_indexes() == refreshed
    table.update({"price": 3}, where="id = 1")
    assert covered_rows(table)["price"] == 599


def test_coded_searches_skip_the_old_vectors_and_find_the_new(tmp_path):
    vectors = np.random.default_rng(3).normal(size=(30_000, 32)).astype("f")
    table = lakesift.create(tmp_path / "t", pa.table({"id": range(30_000), "v": list(vectors)}))
    table.create_index("v")
    moved = np.arange(0, 30_000, 1000)
    table.update(pa.table({"id": moved, "v": list(vectors[moved] + 100)}), key="id")
    assert "companion files" in str(table.explain(vectors[0]))
    assert table.search(vectors[moved] + 100, 1)["id"].to_pylist() == moved.tolist()
    assert not set(table.search(vectors[moved], 3)["id"].to_pylist()) & set(moved)
    assert table.search(vectors[moved + 1], 1)["id"].to_pylist() == (moved + 1).tolist()


def test_back_filling_a_column_writes_nothing_else(tmp_path):
    table = lakesift.create(tmp_path / "t", arrow(documents(range(100))))
    table.create_index("v")
    table.delete("id = 3")
    before = contents(tmp_path / "t/bucket-0")
    table.add_column("w", pa.list_(pa.float32(), 2))
    table.update(pa.table({"id": range(99, -1, -1), "w": [[n, 0.0] for n in range(100)]}), key="id")
    after = contents(tmp_path / "t/bucket-0")
    (new,) = after.keys() - before.keys()
    assert before.items() <= after.items()
    assert pq.read_table(new).column_names == ["w"]
    assert table.search([96.2, 0], 2, column="w")["id"].to_pylist() == [2, 4]
    assert covered_rows(table) == {"v": 99}


def test_values_beyond_the_memory_budget_arrive_whatever_their_order(tmp_path):
    count = 40_000
    table = lakesift.create(tmp_path / "t", pa.table({"id": range(count)}))
    table.add_column("v", pa.list_(pa.float32(), 512))
    keys = np.random.default_rng(4).permutation(count)
    values = pa.FixedSizeListArray.from_arrays(np.repeat(keys.astype("f"), 512), 512)
    table.update(pa.table({"id": keys, "v": values}).to_reader(max_chunksize=999), key="id")
    found = table.scan().read_all()["v"].combine_chunks().flatten().to_numpy()
    assert np.array_equal(found, np.repeat(np.arange(count, dtype="f"), 512))


def test_one_of_two_columns_that_share_a_vector_file(tmp_path):
    pairs = pa.list_(pa.float32(), 2)
    rows = {
        "id": [0, 1],
        "a": pa.array([[0, 0], [1, 1]], pairs),
        "b": pa.array([[2, 2]] * 2, pairs),
    }
    options = {"vector.file.format": "parquet"}
    table = lakesift.create(tmp_path / "t", pa.table(rows), options=options)
    table.create_index("b")
    before = set(tmp_path.glob("t/bucket-0/*"))
    table.update({"a": [5, 5]}, where="id = 1")
    (new,) = set(tmp_path.glob("t/bucket-0/*")) - before
    assert ".vector." in new.name and pq.read_table(new).column_names == ["a", "b"]
    assert table.scan().read_all()["a"].to_pylist() == [[0, 0], [5, 5]]
    assert covered_rows(table) == {"b": 2}


def test_every_row_of_a_key_is_set_and_no_row_is_no_commit(tmp_path):
    table = lakesift.create(tmp_path / "t", pa.table({"k": [1, 1, 2], "n": [0, 0, 0]}))
    assert table.update(pa.table({"k": [7], "n": [1]}), key="k") == 1
    assert table.update({"n": 1}, where="k = 7") == 1
    assert table.update(data=pa.table({"k": [1], "n": [5]}), key="k") == 2
    assert table.scan().read_all()["n"].to_pylist() == [5, 5, 0]


def test_a_prepared_filter_must_be_of_the_newest_snapshot(tmp_path):
    table = lakesift.create(tmp_path / "t", arrow(documents(range(5))))
    chosen = table.prepare("id < 2")
    table.update({"price": 9}, where=chosen)
    with pytest.raises(lakesift.Conflict, match="prepare again"):
        table.update({"price": 8}, where=chosen)
    assert table.count("price = 9") == 2


def test_the_tables_option_for_indexed_columns_is_obeyed_if_it_is_set(request):
    table = make(request, "grown", documents(range(300)), **{ACTION: "THROW_ERROR"})
    with pytest.raises(lakesift.InvalidArgument, match=f'"price".*{ACTION}'):
        table.update({"price": 1}, where="id = 0")
    table.update({"text": "no index"}, where="id = 0")
    table.set_options({ACTION: "DROP_PARTITION_INDEX"})
    table.update({"price": 1}, where="id = 0")
    assert covered_rows(table) == {"id": 300, "price": 200, "v": 300}


RIVALS = {
    "same column": lambda table: table.update({"price": 5}, where="id = 20"),
    "other column": lambda table: table.update({"text": "x"}, where="id = 1"),
    "filtered column": lambda table: table.update({"text": "text 2.0"}, where="id = 30"),
    "upsert": lambda table: table.upsert(arrow(documents([1, 200], version=1)), "id"),
    "purge": lambda table: (table.delete("id = 0"), table.compact(purge=True)),
    "widening": lambda table: table.widen_column("price", "DECIMAL(22, 2)"),
    "rename": lambda table: table.rename_column("price", "cost"),
}


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("by", ["key", "where"])
def test_it_takes_effect_as_if_it_had_begun_after_a_rival(tmp_path, rival, by):
    def update(table, column):
        if by == "key":
            return table.update(
                pa.table({"text": ["text 1.1", "text 2.0"], column: [7, 8]}), key="text"
            )
        return table.update({column: 7}, where="text IN ('text 1.1', 'text 2.0') OR id = 1")

    raced, serial = (lakesift.create(tmp_path / n, arrow(documents(range(50)))) for n in "ab")
    with rival_during("updating", lambda: RIVALS[rival](raced)):
        update(raced, "price")
    RIVALS[rival](serial)
    update(serial, "cost" if rival == "rename" else "price")
    assert raced.scan().read_all() == serial.scan().read_all()
    assert len(list(tmp_path.glob("a/bucket-0/*"))) == len(list(tmp_path.glob("b/bucket-0/*")))


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        (lambda t: t.update({"colour": 1}, where="TRUE"), "colour"),
        (lambda t: t.update({"price": "dear"}, where="TRUE"), "price"),
        (lambda t: t.update({"price": 1.5}, where="TRUE"), "price"),
        (lambda t: t.update({"v": [1.0]}, where="TRUE"), '"v"'),
        (lambda t: t.update({"part": 1}, where="TRUE"), "partition key"),
        (lambda t: t.update({"price": 1}, where="colour = 1"), "colour"),
        (
            lambda t: t.update(pa.table({"id": [1, 2, 1], "price": [1] * 3}), key="id"),
            "1 and 3.*id = 1",
        ),
        (lambda t: t.update(pa.table({"id": [1, None], "price": [1, 2]}), key="id"), "NULL"),
        (lambda t: t.update(pa.table({"id": [1]}), key="id"), "no column to set"),
        (lambda t: t.update({"price": 1}, data=arrow([]), where="TRUE"), "not both"),
        (lambda t: t.update(where="TRUE"), "values"),
        (lambda t: t.pin().update({"price": 1}, where="TRUE"), "read-only"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(tmp_path, update, cause):
    table = lakesift.create(tmp_path / "t", arrow(documents(range(9))), partition_by=["part"])
    before = contents(tmp_path)
    with pytest.raises(lakesift.InvalidArgument, match=cause):
        update(table)
    assert contents(tmp_path) == before


def test_a_json_row_that_lacks_a_column_is_not_taken_to_clear_it(tmp_path):
    table = lakesift.create(tmp_path / "t", arrow(documents(range(3))))
    patch = tmp_path / "patch.jsonl"
    patch.write_text('{"id": 1, "text": "x", "price": null}\n{"id": 2, "price": 9}\n')
    with pytest.raises(lakesift.InvalidArgument, match=r'line 2.*"text".*give null'):
        table.update(patch, key="id")
    patch.write_text(patch.read_text().replace('"price": 9', '"price": 9, "text": null'))
    table.update(patch, key="id")
    found = table.scan(where="id > 0", select=["text", "price"]).read_all().to_pydict()
    assert found == {"text": ["x", None], "price": [None, 9]}
