"""A table's history, and tags of its earlier snapshots."""

import datetime as dt
import json

import pyarrow as pa
import pytest

import lakesift
from interop import SharedTable
from support import grown_table, ids, line

COUNTS = ["rows_added", "rows_deleted", "rows_updated"]


@pytest.fixture(params=["local", "s3"])
def table(request, tmp_path):
    if request.param == "local":
        return grown_table(tmp_path / "table")
    minio = request.getfixturevalue("minio")
    return grown_table(minio.new_uri(), storage=minio.storage)


def columns(history, *names):
    return [tuple(row.values()) for row in history.select(names).to_pylist()]


def test_each_commit_has_a_row(table):
    table.delete("id < 3")
    table.upsert(line([5, 6, 40]), "id")
    table.update({"v": [1, 1]}, where="id IN (7, 8, 9, 10)")
    table.compact(purge=True)
    assert columns(table.history(), "id", "operation", *COUNTS)[1:] == [
        (2, "append", 10, 0, 0),
        (3, "append", 10, 0, 0),
        (4, "delete", 0, 3, 0),
        (5, "upsert", 3, 2, 0),
        (6, "update", 0, 0, 4),
        (7, "purge", 0, 0, 0),
    ]


def test_the_columns_are_those_of_the_snapshot_files(tmp_path):
    table = grown_table(tmp_path)
    table.delete("id = 1")
    history = table.history()
    assert history.schema == pa.schema(
        {"id": pa.int64(), "time": pa.timestamp("ms", "UTC"), "kind": pa.string()}
        | {"operation": pa.string()}
        | dict.fromkeys(COUNTS, pa.int64())
        | {"tags": pa.list_(pa.string())}
    )
    files = [json.loads((tmp_path / f"snapshot/snapshot-{n}").read_text()) for n in range(1, 5)]
    assert history["time"].cast(pa.int64()).to_pylist() == [file["timeMillis"] for file in files]
    assert history["kind"].to_pylist() == [file["commitKind"] for file in files]


def test_a_table_without_a_commit(tmp_path):
    table = lakesift.create(tmp_path, line([]))
    assert table.history().num_rows == 0
    with pytest.raises(lakesift.InvalidArgument, match="no snapshot to tag"):
        table.create_tag("t", snapshot=1)


def test_a_pinned_table_has_the_history_up_to_its_snapshot(tmp_path):
    table = grown_table(tmp_path)
    table.create_tag("t", snapshot=2)
    assert ids(lakesift.open(tmp_path, snapshot=2).history()) == [1, 2]
    table.expire(older_than=dt.timedelta(0))
    assert columns(table.history(), "id", "tags") == [(3, [])]
    assert columns(lakesift.open(tmp_path, tag="t").history(), "id", "tags") == [(2, ["t"])]


def test_another_writers_counts_come_from_its_manifests(peer, tmp_path):
    shared = SharedTable(peer, tmp_path, ["medium", "shop"])
    shared.peer_create(40, partition_by=["shop"], options={"deletion-vectors.enabled": "true"})
    shared.append(7)
    shared.peer_append(5)
    shared.peer_delete(4)
    shared.peer_delete(9)
    shared.peer_update("medium", 3)
    shared.peer_index("medium", "btree")
    northern = sum(row["shop"] == "north" for row in shared.rows)
    shared.ask("truncate_partition", key="shop", value="north")
    table = shared.open()
    expected = [(40, 0, 0), (7, 0, 0), (5, 0, 0), (0, 4, 0), (0, 9, 0), (0, 0, None), (0, 0, 0)]
    assert columns(table.history(), *COUNTS) == [*expected, (0, northern, 0)]
    assert table.history()["operation"].to_pylist()[:3] == [None, "append", None]
    table.expire(older_than=dt.timedelta(0), keep=6)
    assert columns(table.history(), *COUNTS)[0] == (5, 0, 0)
    table.expire(older_than=dt.timedelta(0), keep=4)
    assert columns(table.history(), *COUNTS)[0] == (0, None, 0)


def test_tags_are_made_and_dropped(table):
    assert table.create_tag("b", snapshot=1) == table.create_tag("a", snapshot=1) == 1
    assert table.create_tag("newest") == 3
    assert table.history()["tags"].to_pylist() == [["a", "b"], [], ["newest"]]
    assert table.drop_tag("a") == 3
    assert table.history()["tags"].to_pylist() == [["b"], [], ["newest"]]
    assert table.create_tag("a", snapshot=2) == 2


def test_bad_tags(tmp_path):
    table = grown_table(tmp_path)
    table.create_tag("first", snapshot=1)
    for call, error, message in [
        (lambda: table.create_tag("first", snapshot=2), lakesift.InvalidArgument, "already has"),
        (lambda: table.create_tag("t", snapshot=4), lakesift.NotFound, "snapshots 1 to 3"),
        (lambda: table.create_tag("t", snapshot=-1), lakesift.NotFound, "no snapshot -1"),
        (lambda: table.drop_tag("frist"), lakesift.NotFound, 'did you mean "first"'),
        (lambda: table.drop_tag("x/../../schema/schema-0"), lakesift.InvalidArgument, "tag name"),
        (lambda: table.pin().drop_tag("first"), lakesift.InvalidArgument, "pinned"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert [file.name for file in (tmp_path / "tag").iterdir()] == ["tag-first"]
    assert lakesift.open(tmp_path, tag="first").count() == 10


def test_a_damaged_tag_can_be_dropped(tmp_path):
    table = grown_table(tmp_path)
    table.create_tag("t")
    (tmp_path / "tag/tag-t").write_text("{")
    table.drop_tag("t")
    assert not (tmp_path / "tag/tag-t").exists()
