import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

import lake
import lakesift
from documents import (
    SHAPES,
    advised,
    arrow,
    assert_all_fresh,
    assert_holds,
    covered_rows,
    documents,
    facts,
    make,
    rival_during,
    row_ids,
    vector,
)
from support import contents, copy_table, ids, stored_rows


def index_files(table):
    return {index["column"]: index["files"] for index in facts(table)["indexes"]}


def appended(path, commits, index_each=False, **arguments):
    table = lakesift.create(path, arrow(documents(range(100))), **arguments)
    for commit in range(commits):
        if commit > 0:
            table.append(arrow(documents(range(100 * commit, 100 * commit + 100))))
        if index_each or commit == 0:
            table.create_index("v")
            table.create_index("price", "btree")
    return table


def assert_compacts_once(table, **arguments):
    before = table.snapshot_id
    assert table.compact(**arguments) == before + 1 == table.compact(**arguments)
    assert table.history()["kind"].to_pylist()[-1] == "COMPACT"
    assert_all_fresh(table)
    assert not advised(table) & {"compact", "index"}


@pytest.mark.parametrize("index_each", [False, True])
def test_adjacent_files_and_shards_are_merged_and_rows_keep_their_ids(tmp_path, index_each):
    table = appended(tmp_path / "t", 8, index_each)
    table.delete("id IN (5, 705)")
    before = row_ids(table)
    assert "compact" in advised(table)
    assert_compacts_once(table)
    assert_holds(table, [row for row in documents(range(800)) if row["id"] not in (5, 705)])
    assert (facts(table)["files"], facts(table)["deleted_rows"]) == (1, 2)
    assert index_files(table) == {"v": 1, "price": 1}
    assert row_ids(table) == before
    assert "expire" in advised(table)


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_a_partitions_scattered_files_are_merged_under_new_ids(request, shape):
    table = make(request, shape, documents(range(600)))
    table.upsert(arrow(documents([4], version=1)), "id")
    before = table.pin()
    assert_compacts_once(table)
    rows = [row for row in documents(range(600)) if row["id"] != 4] + documents([4], version=1)
    assert_holds(table, rows)
    assert_holds(before, rows)
    assert (facts(table)["files"], facts(table)["deleted_rows"]) == (3, 0)
    assert index_files(table) == {"id": 3, "price": 3, "v": 3}
    assert min(row_ids(table).values()) >= 601


@pytest.mark.parametrize("purge", [False, True])
def test_with_nothing_to_gain_nothing_is_written(tmp_path, purge):
    table = appended(tmp_path / "t", 4)
    table.drop_index("v")
    table.drop_index("price")
    table.create_index("v")
    empty = lakesift.create(tmp_path / "empty", arrow([]))
    before = contents(tmp_path)
    assert table.compact(purge=purge) == table.snapshot_id
    assert empty.compact(purge=purge) is None
    assert contents(tmp_path) == before
    assert not advised(table)


def test_the_tables_options_set_how_many_files_and_of_what_size(tmp_path):
    table = appended(tmp_path / "t", 2, options={"compaction.min.file-num": 2})
    assert_compacts_once(table)
    assert facts(table)["files"] == 1
    table = appended(tmp_path / "u", 30, options={"target-file-size": "100 kb"})
    assert_compacts_once(table)
    assert (
        facts(table)["bytes"] // 130_000 <= facts(table)["files"] <= facts(table)["bytes"] // 80_000
    )
    assert_holds(table, documents(range(3000)))


@pytest.mark.parametrize(
    ("deleted", "purge", "left"), [(12, False, 12), (13, False, 0), (1, True, 0)]
)
def test_deleted_rows_are_dropped_where_that_pays(tmp_path, deleted, purge, left):
    table = appended(tmp_path / "t", 3)
    table.delete("id < ?", params=[deleted])
    before = row_ids(table)
    assert_compacts_once(table, purge=purge)
    assert facts(table)["deleted_rows"] == left
    assert_holds(table, documents(range(deleted, 300)))
    assert all(row_ids(table)[n] == before[n] for n in (100, 299))


def test_updates_are_folded_in_and_other_columns_keep_their_index_files(tmp_path):
    table, rows = appended(tmp_path / "t", 1), documents(range(100))
    for row in rows[:4]:
        row["price"] = 7
        table.update({"price": 7}, where="id = ?", params=[row["id"]])
    before = set(tmp_path.glob("t/index/*"))
    assert_compacts_once(table)
    assert facts(table)["files"] == 1
    assert [file.name[:5] for file in set(tmp_path.glob("t/index/*")) - before] == ["btree"]
    assert_holds(table, rows)


def test_the_small_last_file_of_a_large_write_keeps_its_index(tmp_path):
    options = {"target-file-size": "1 mb"}
    rows = lake.rows(range(60_000), part=[0] * 60_000)
    table = lakesift.create(tmp_path / "t", rows, partition_by=["part"], options=options)
    assert min(file.stat().st_size for file in tmp_path.rglob("*.parquet")) < 500_000
    table.create_index("v")
    before = row_ids(table)
    for first in range(60_000, 60_012, 2):
        table.append(lake.rows([first, first + 1], part=[0, 1]))
    table.compact()
    assert_all_fresh(table)
    assert before.items() <= row_ids(table).items()


def test_rows_without_vectors_are_no_reason_to_index_or_compact(tmp_path):
    table = appended(tmp_path / "t", 1, partition_by=["part"])
    table.append(arrow([row | {"v": None, "part": 9} for row in documents(range(100, 200))]))
    assert advised(table) == {"index"}
    assert table.refresh_indexes() == table.compact()
    assert not advised(table)
    assert_all_fresh(table)
    table.append(arrow(documents(range(200, 300))))
    assert [a["reason"] for a in facts(table)["advice"]][-1].endswith("lacks 200 of 300 rows")


def test_a_table_may_lose_all_its_rows_and_go_on(tmp_path):
    table = appended(tmp_path / "t", 2, partition_by=["part"])
    table.delete("TRUE")
    with pytest.warns(UserWarning, match="no value left"):
        table.compact(purge=True)
    assert (facts(table)["files"], facts(table)["indexes"]) == (0, [])
    table.append(arrow(documents(range(9))))
    assert_holds(table, documents(range(9)))
    assert min(row_ids(table).values()) >= 200


@pytest.mark.parametrize("kind", ["ivf-sq", "ivf-rq"])
def test_a_rebuilt_index_keeps_its_kind_metric_and_bits(tmp_path, kind):
    table = lakesift.create(tmp_path / "t", arrow(documents(range(2000))))
    options = {f"{kind}.metric": "cosine"} | ({"ivf-rq.rq.bits": 1} if kind == "ivf-rq" else {})
    table.create_index("v", kind, options=options)
    (before,) = facts(table)["indexes"]
    table.delete("id = 0")
    assert_compacts_once(table, purge=True)
    (after,) = facts(table)["indexes"]
    assert after["kind"] == kind and after["bytes"] == pytest.approx(before["bytes"], rel=0.05)
    assert table.search(np.multiply(vector(5), 9), 1)["_score"][0].as_py() == pytest.approx(1)


def test_vector_files_are_merged_with_their_rows(tmp_path):
    table = appended(tmp_path / "t", 6, options={"vector.file.format": "parquet"})
    rows = documents(range(600))
    rows[0]["v"] = vector(0, 1)
    table.update({"v": vector(0, 1)}, where="id = 0")
    assert_compacts_once(table)
    assert facts(table)["files"] == 2
    assert_holds(table, rows)


def test_rows_under_an_index_that_cannot_be_built_again_keep_their_ids(peer, tmp_path):
    path = tmp_path / "db.db/t"
    table = lakesift.create(path, arrow(documents(range(2000))))
    peer.ask(command="index", path=str(path), branch=None, column="v", kind="ivf-pq", options={})
    before = table.delete("id < 1000")
    with pytest.warns(UserWarning, match="ivf-pq"):
        assert table.compact() == before
    with pytest.raises(lakesift.Unsupported, match=r'ivf-pq index of column "v".*drop it'):
        table.compact(purge=True)
    assert table.snapshot_id == before

    for _ in range(5):
        table.update({"v": vector(0, 1)}, where="id = 1000")
    with pytest.warns(UserWarning, match="ivf-pq"):
        table.compact()
    table.rename_column("v", "w")
    assert covered_rows(table) == {"w": 999}


def test_another_engines_table_is_compacted_and_its_indexes_stay_fresh(tmp_path):
    table = lakesift.open(copy_table("plain", tmp_path / "t"))
    table.set_options({"compaction.min.file-num": 2})
    table.append(table.scan(limit=5).read_all())
    assert_compacts_once(table)
    table.expire(older_than=dt.timedelta(0))
    assert_all_fresh(table)
    assert set(ids(table.scan())) == stored_rows("plain").keys()


@pytest.mark.parametrize("stage", ["compacting", "indexing"])
@pytest.mark.parametrize("shape", ["adjacent", "scattered"])
def test_upserts_beside_it_are_kept_and_its_work_is_not_repeated(tmp_path, stage, shape):
    table = appended(tmp_path / "t", 8, partition_by=["part"] if shape == "scattered" else [])
    table.delete("id = 1")
    new = documents([0, 2, 3, 401, 799, 900], version=1)
    with rival_during(stage, lambda: table.upsert(arrow(new), "id")):
        table.compact()
    replaced = {row["id"] for row in new} | {1}
    assert_holds(table, [row for row in documents(range(800)) if row["id"] not in replaced] + new)
    assert facts(table)["files"] == (6 if shape == "scattered" else 2)
    assert min(covered_rows(table).values()) >= 794


def test_companion_files_serve_rows_whose_ids_were_shifted_by_an_append(tmp_path):
    vectors = np.random.default_rng(5).normal(size=(40_000, 32)).astype("f")
    rows = pa.table({"id": range(40_000), "v": list(vectors)})
    table = lakesift.create(tmp_path / "t", rows[:39_000])
    table.create_index("v")
    table.delete("id < 10000")
    with rival_during("indexing", lambda: table.append(rows[39_000:])):
        table.compact()
    assert covered_rows(table) == {"v": 29_000}
    assert "the table has companion files" in str(table.explain(vectors[0]))
    wanted = list(range(10_000, 40_000, 500))
    assert table.search(vectors[wanted], 1)["id"].to_pylist() == wanted
    assert (
        table.search(vectors[wanted[40:]], 1, where="id >= 30000")["id"].to_pylist() == wanted[40:]
    )
    assert table.check(queries=0).sound
    table.refresh_indexes()
    assert facts(table)["indexes"][0]["companions"]["files"] == 2


@pytest.mark.parametrize("growth", ["a little", "in partitions", "to over twice"])
def test_new_codes_join_the_large_companion_file(tmp_path, growth):
    partition_by = ["part"] if growth == "in partitions" else []
    end, step = (16_000, 2000) if growth == "to over twice" else (110_000, 500)
    # The first files are not small, and so stay as they are.
    options = {"target-file-size": "1 mb"}
    path = tmp_path / "t"
    table = lakesift.create(path, lake.rows(range(end)), partition_by=partition_by, options=options)
    table.create_index("v")
    for _ in range(2 if growth != "to over twice" else 4):
        for first in range(end, end + 5 * step, step):
            table.upsert(lake.rows([*range(first, first + step), first // 7]), "id")
        end += 5 * step
        compacted = table.compact()
        assert facts(table)["indexes"][0]["companions"]["files"] == 1
        assert table.compact() == compacted
        assert table.check(queries=0).sound
        assert "the table has companion files" in str(table.explain(lake.QUERIES[0]))
        for where, allowed in [(None, 0), (f"id >= {end - 5 * step}", end - 5 * step)]:
            live = (np.arange(lake.ROWS) < end) & (np.arange(lake.ROWS) >= allowed)
            answers = [ids(table.search(query, where=where)) for query in lake.QUERIES]
            assert lake.recall(answers, lake.QUERIES, live) >= 0.95
        newest = list(range(end - 50, end))
        assert table.search(lake.VECTORS[newest], 1)["id"].to_pylist() == newest


def test_a_file_that_keeps_being_updated_is_left_and_the_others_are_merged(tmp_path):
    table, rows = appended(tmp_path / "t", 8), documents(range(800))
    rows[0]["text"] = "hot"
    with rival_during("compacting", lambda: table.update({"text": "hot"}, where="id = 0"), 1000):
        table.compact()
    assert_holds(table, rows)
    assert table.history()["kind"].to_pylist().count("COMPACT") == 1
    assert_all_fresh(table)


def test_an_index_dropped_beside_it_stays_dropped(tmp_path):
    table = appended(tmp_path / "t", 8)
    with rival_during("indexing", lambda: table.drop_index("v")):
        table.compact()
    assert covered_rows(table) == {"price": 800}


def test_progress_reaches_its_total_and_stopping_leaves_nothing(tmp_path, configure):
    table, seen = appended(tmp_path / "t", 8, partition_by=["part"]), []
    before = contents(tmp_path)

    def stop(stage, done, total):
        if stage == "indexing":
            raise KeyboardInterrupt

    configure(progress=stop)
    with pytest.raises(KeyboardInterrupt):
        table.compact()
    assert contents(tmp_path) == before
    configure(progress=lambda *report: seen.append(report))
    table.compact()
    assert ("compacting", 800, 800) in seen
