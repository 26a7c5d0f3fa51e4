import datetime as dt

import pytest

import lake
import lakesift
from documents import (
    SHAPES,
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
from interop import SharedTable
from support import contents

ROWS = documents(range(600))
MISHAPS = {
    "delete": lambda table: table.delete("id < 300"),
    "upsert": lambda table: table.upsert(arrow(documents(range(590, 610), version=1)), "id"),
    "update": lambda table: table.update({"price": 7, "v": vector(0, 9)}, where="id < 100"),
}
SEQUELS = {
    "nothing": lambda table: None,
    "refresh": lambda table: table.refresh_indexes(),
    "rebuild": lambda table: (table.drop_index("price"), table.create_index("price", "btree")),
    "purge": lambda table: table.compact(purge=True),
}


@pytest.mark.parametrize("sequel", SEQUELS)
@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_a_new_commit_has_the_old_rows_with_fresh_indexes(request, shape, mishap, sequel):
    table = make(request, shape, ROWS)
    good, ids_before = table.snapshot_id, row_ids(table)
    MISHAPS[mishap](table)
    SEQUELS[sequel](table)
    bad = table.pin()
    bad_rows = bad.scan().read_all().to_pylist()
    assert table.restore(snapshot=good) == bad.snapshot_id + 1
    assert_holds(table, ROWS)
    assert_all_fresh(table)
    assert row_ids(table) == ids_before

    table.restore(snapshot=bad.snapshot_id)
    assert_holds(table, bad_rows)
    assert_all_fresh(table)


def test_a_tag_is_restored_on_s3_after_its_snapshot_has_expired(request):
    table = make(request, "grown on S3", ROWS)
    table.create_tag("good")
    table.delete("id < 300")
    table.compact(purge=True)
    table.expire(older_than=dt.timedelta(0))
    table.restore(tag="good")
    table.drop_tag("good")
    table.expire(older_than=dt.timedelta(0))
    assert_holds(table, ROWS)
    assert_all_fresh(table)


@pytest.mark.parametrize(
    ("mishap", "counts"),
    [("delete", (300, 0, 0)), ("upsert", (10, 20, 0)), ("update", (0, 0, 100))],
)
def test_undoing_a_recent_write_copies_no_data_and_builds_no_index(
    request, tmp_path, mishap, counts
):
    table = make(request, "grown", ROWS)
    good = table.snapshot_id
    MISHAPS[mishap](table)
    before = {*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.index")}
    table.restore(snapshot=good)
    assert {*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.index")} == before
    last = table.history().to_pylist()[-1]
    assert (last["rows_added"], last["rows_deleted"], last["rows_updated"]) == counts


def test_the_columns_stay_as_they_are_today(request):
    table = make(request, "at once", ROWS)
    good = table.snapshot_id
    table.rename_column("text", "body")
    table.widen_column("price", "DECIMAL(22, 2)")
    table.add_column("text", "INT")
    table.update({"text": 1, "price": 0}, where="TRUE")
    table.restore(snapshot=good)
    (row,) = (
        table.scan(where="price = 7 AND id < 50", select=["body", "text"]).read_all().to_pylist()
    )
    assert row == {"body": "text 7.0", "text": None}
    assert_all_fresh(table)


@pytest.mark.parametrize("mishap", ["delete", "update"])
def test_an_index_that_was_begun_before_it_is_built_again(request, mishap):
    table = make(request, "grown", ROWS)
    table.drop_index("price")
    good = table.compact()
    MISHAPS[mishap](table)
    with rival_during("indexing", lambda: table.restore(snapshot=good)):
        table.create_index("price", "btree")
    assert covered_rows(table)["price"] == 600
    assert_holds(table, ROWS)


def test_rows_that_are_added_while_it_runs_go_too(request):
    table = make(request, "at once", ROWS)
    good = table.snapshot_id
    table.delete("id < 300")
    table.compact()
    with rival_during("restoring", lambda: table.upsert(arrow(documents([400, 700], 1)), "id")):
        table.restore(snapshot=good)
    assert_holds(table, ROWS)


def test_what_cannot_be_restored_is_named_and_changes_nothing(tmp_path):
    table = lakesift.create(tmp_path / "t", arrow(ROWS))
    before = contents(tmp_path)
    assert table.restore(snapshot=1) == 1
    with pytest.raises(lakesift.NotFound, match="no snapshot 9"):
        table.restore(snapshot=9)
    with pytest.raises(lakesift.NotFound, match='no tag "good"'):
        table.restore(tag="good")
    for arguments in ({}, {"snapshot": 1, "tag": "good"}):
        with pytest.raises(lakesift.InvalidArgument, match="one of"):
            table.restore(**arguments)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq", "ivf-rq"])
@pytest.mark.parametrize("mishap", ["delete", "update"])
@pytest.mark.parametrize("is_racing", [False, True])
def test_rows_that_later_codes_left_out_are_found_again(tmp_path, kind, mishap, is_racing):
    table = lakesift.create(tmp_path / "t", lake.rows(range(3000)))
    good = table.create_index("v", kind)
    if mishap == "delete":
        table.delete("id < 1000")
    else:
        table.update({"v": lake.VECTORS[-1]}, where="id < 1000")
    table.append(lake.rows(range(3000, 5000)))
    if is_racing:
        with rival_during("coding", lambda: table.restore(snapshot=good)):
            table.refresh_indexes()
    else:
        table.refresh_indexes()
        table.restore(snapshot=good)
    assert table.search(lake.VECTORS[:100], 1)["id"].to_pylist() == list(range(100))
    assert len(table.search(lake.QUERIES[0], 10, where="id < 1000")) == 10
    assert_all_fresh(table)


def test_codes_that_were_begun_before_it_are_made_again(peer, tmp_path):
    path = tmp_path / "db.db/t"
    table = lakesift.create(path, lake.rows(range(6000)))
    peer.ask(command="index", path=str(path), branch=None, column="v", kind="ivf-pq", options={})
    good = table.snapshot_id
    table.delete("id < 1000")
    with rival_during("coding", lambda: table.restore(snapshot=good)):
        table.create_index("v")
    assert len(table.search(lake.QUERIES[0], 10, where="id < 1000")) == 10
    assert table.search(lake.VECTORS[:100], 1)["id"].to_pylist() == list(range(100))


@pytest.mark.parametrize("options", [{}, {"vector.file.format": "parquet"}])
def test_pypaimon_reads_what_is_restored_from_before_a_rename(peer, tmp_path, options):
    table = SharedTable(peer, tmp_path, ["medium"])
    table.create(20, options=options)
    table.update(["medium"], 10)
    good = table.open().snapshot_id
    table.open().rename_column("medium", "big")
    table.note_column("big", source="medium")
    table.open().rename_column("v", "w")
    table.open().delete(f"id = {table.rows[0]['id']}")
    table.open().create_index("w")
    before = table.open().create_index("big", "btree")
    assert table.open().restore(snapshot=good) == before + 1 == table.open().snapshot_id
    assert_all_fresh(table.open())
    found = {row["id"]: (row["big"], row["w"]) for row in table.peer_rows()}
    assert found == {row["id"]: (row["big"], row["v"]) for row in table.rows}


def test_an_index_that_is_left_without_values_goes_with_a_warning(tmp_path):
    table = lakesift.create(tmp_path / "t", arrow(ROWS))
    table.add_column("w", "VECTOR<FLOAT, 2>")
    table.update({"w": [1, 2]}, where="TRUE")
    table.create_index("w")
    with pytest.warns(UserWarning, match='"w" has no value left .* ivf-flat index is gone'):
        table.restore(snapshot=1)
    assert covered_rows(table) == {}
