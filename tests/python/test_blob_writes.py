"""Writing to tables that have BLOB columns. A dict is the oracle, and pypaimon a second reader."""

import datetime as dt
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from blob_tables import (
    ROLLING,
    SharedBlobTable,
    change_in_every_way,
    create,
    descriptor,
    from_hex,
    image,
    images_of,
    pictures,
)
from interop import DATA_EVOLUTION
from support import GUIDES, cli, contents, copy_table, ids, line

DELETES = {"deletion-vectors.enabled": "true"}


def blob_files(path):
    return set(path.rglob("*.blob"))


def stored_bytes(path):
    return b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())


def erase(table):
    table.compact(purge=True)
    table.expire(older_than=dt.timedelta(0))


def test_only_a_declared_column_is_a_blob(tmp_path):
    def type_of(table, name="image"):
        (column,) = (c for c in table.info().to_dict()["columns"] if c["name"] == name)
        return column["type"]

    plain = lakesift.create(tmp_path / "plain", pictures(range(5)))
    plain.add_column("raw", pa.large_binary())
    plain.add_column("scan", "BLOB")
    assert [type_of(plain, name) for name in ("image", "raw", "scan")] == ["BYTES", "BYTES", "BLOB"]
    by_option = lakesift.create(tmp_path / "o", pictures(range(5)), options={"blob-field": "image"})
    assert type_of(by_option) == type_of(create(tmp_path / "t", pictures(range(5)))) == "BLOB"
    assert images_of(by_option) == {n: image(n) for n in range(5)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"types": {"tag": "BLOB"}}, "needs a column of bytes"),
        ({"types": {"image": "ARRAY<BLOB>"}}, "only a whole column"),
        ({"options": {"blob-field": "imag"}}, "imag"),
        ({"options": {"blob-field": "image"}, "types": {"image": "BYTES"}}, "to be a BLOB"),
        ({"options": {"blob-view-field": "image"}}, "blob-view-field"),
        ({"options": {"blob-descriptor-field": "image"}}, "not a serialised BlobDescriptor"),
        ({"types": {"image": "BLOB"}, "partition_by": ["image"]}, "cannot partition"),
    ],
    ids=str,
)
def test_bad_declarations_leave_nothing(tmp_path, arguments, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        lakesift.create(tmp_path / "t", pictures(range(5)), **arguments)
    assert not contents(tmp_path)


@pytest.mark.filterwarnings("ignore:data has no vector column")
def test_a_blob_needs_another_column_and_is_no_field(tmp_path):
    with pytest.raises(lakesift.InvalidArgument, match="a column that is not a BLOB"):
        create(tmp_path / "t", pictures(range(5)).select(["image"]))
    table = lakesift.create(tmp_path / "t", [{"meta": {"a": 1}, "v": [1.0, 2.0]}])
    with pytest.raises(lakesift.InvalidArgument, match="only a whole column"):
        table.add_column("meta.image", "BLOB")


def test_rows_come_from_python_and_from_files(tmp_path):
    pq.write_table(pictures(range(5)), tmp_path / "first.parquet")
    cli("import", tmp_path / "t", tmp_path / "first.parquet", "--type", "image=BLOB")
    table = lakesift.open(tmp_path / "t")
    table.append([{"id": 5, "image": b""}, {"id": 6, "image": bytearray(b"6")}, {"id": 7}])
    table.append({"id": [8], "image": pa.array([b"8"], pa.binary_view())})
    table.append(line([9]))
    (tmp_path / "more.csv").write_text("id,image\n10,\n")
    table.append(tmp_path / "more.csv")
    (tmp_path / "more.csv").write_text("id,image\n11,ff\n")
    with pytest.raises(lakesift.InvalidArgument, match="no one way to spell bytes"):
        table.append(tmp_path / "more.csv")
    with pytest.raises(lakesift.InvalidArgument, match="int64 does not fit BLOB"):
        table.append({"id": [11], "image": [1]})
    cli("update", tmp_path / "t", "--set", "image=NULL", "--where", "id = 1")
    added = {1: None, 5: b"", 6: b"6", 7: None, 8: b"8", 9: None, 10: None}
    assert images_of(table) == {n: image(n) for n in range(5)} | added
    assert len(blob_files(tmp_path / "t")) == 6


def test_files_roll_at_the_target_size(tmp_path):
    create(tmp_path / "t", pictures(range(100)), options=ROLLING)
    *full, last = sorted((file.stat().st_size for file in blob_files(tmp_path)), reverse=True)
    assert len(full) >= 8
    assert last <= min(full) <= max(full) < 1024 + 200
    assert min(full) >= 1024


def test_rows_of_many_partitions_keep_their_blobs(tmp_path):
    """Enough bytes for some to wait in the spill file."""
    numbers = range(1000)
    data = pictures(numbers, size=100_000).append_column("part", [[n % 40 for n in numbers]])
    table = create(tmp_path / "t", data, partition_by=["part"])
    assert images_of(table) == images_of(data)


def test_updates_and_merges_copy_no_other_blob(tmp_path):
    table = create(tmp_path / "t", pictures(range(100), size=10_000))
    first = blob_files(tmp_path)
    for price in range(5):
        table.update({"tag": str(price)}, where="id = 1")
    table.update({"image": b"new"}, where="id = 2")
    (update,) = blob_files(tmp_path) - first
    assert update.stat().st_size < 200
    table.compact()
    table.expire(older_than=dt.timedelta(0))
    assert blob_files(tmp_path) == {*first, update}
    assert len(list(tmp_path.rglob("*.parquet"))) == 1
    assert images_of(table) == {n: image(n, 0, 10_000) for n in range(100)} | {2: b"new"}


@pytest.mark.parametrize("store", ["local", "s3"])
def test_every_write_to_a_partitioned_table_that_grew(tmp_path, store, request):
    path, arguments = tmp_path / "t", {}
    if store == "s3":
        minio = request.getfixturevalue("minio")
        path, arguments = minio.new_uri(), {"storage": minio.storage}
    table = create(path, pictures(range(30)), partition_by=["tag"], options=ROLLING, **arguments)
    for first in range(30, 180, 30):
        table.append(pictures(range(first, first + 30)))
    table.create_index("v")
    original, before = {n: image(n) for n in range(180)}, table.snapshot_id
    table.update(pictures(range(0, 180, 7), 1).select(["id", "image"]), key="id")
    table.upsert(pictures(range(170, 190), 2), "id")
    table.delete("image IS NULL")
    changed = original | {n: image(n, 1) for n in range(0, 180, 7)}
    changed |= {n: image(n, 2) for n in range(170, 190)}
    changed = {n: value for n, value in changed.items() if value}
    assert images_of(table) == changed
    after = table.compact()
    assert images_of(table) == changed
    table.restore(snapshot=before)
    assert images_of(table) == original
    table.restore(snapshot=after)
    erase(table)
    assert images_of(table.search([0, 0], 1000, select=["id", "image"])) == changed
    assert table.check(queries=0).sound


def test_rival_writers_through_a_catalog_lose_no_blob(tmp_path, catalog):
    create(tmp_path / "t", pictures(range(60)), options=ROLLING)
    catalog.add("db.t", tmp_path / "t")

    def write(first):
        table = lakesift.open("db.t", catalog=catalog.options)
        for n in range(first, 60, 12):
            table.update({"image": image(n, 1)}, where=f"id = {n}")
            table.upsert(pictures([n + 3], 2), "id")
            table.compact(purge=True)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    versions = [1] * 3 + [2] * 3 + [0] * 6
    table = lakesift.open("db.t", catalog=catalog.options)
    assert images_of(table) == {n: image(n, versions[n % 12]) for n in range(60)}


@pytest.mark.parametrize("change", ["delete", "upsert", "update", "null", "drop"])
def test_erasing_leaves_no_byte(tmp_path, change):
    table = create(tmp_path / "t", pictures(range(100)), options=ROLLING)
    {
        "delete": lambda: table.delete("id = 51"),
        "upsert": lambda: table.upsert(pictures([51], 1), "id"),
        "update": lambda: table.update({"image": b"other"}, where="id = 51"),
        "null": lambda: table.update({"image": None}, where="id = 51"),
        "drop": lambda: table.drop_column("image"),
    }[change]()
    assert image(51) in stored_bytes(tmp_path)
    erase(table)
    assert b"<image 51.0>" not in stored_bytes(tmp_path)
    assert (image(52) in stored_bytes(tmp_path)) == (change != "drop")


def test_orphans_and_the_files_of_a_failed_write_go(tmp_path):
    table = create(tmp_path / "t", pictures(range(10)))
    kept = blob_files(tmp_path)

    def batches():
        yield pictures(range(10, 1000), size=100_000)
        raise OSError("the source has failed")

    with pytest.raises(OSError, match="the source has failed"):
        table.append(batches())
    assert blob_files(tmp_path) == kept
    orphan = tmp_path / f"t/bucket-0/data-{uuid.uuid4()}-0.blob"
    orphan.write_bytes(b"left by a killed writer")
    for file in (orphan, *kept):
        os.utime(file, (time.time() - 2 * 86_400,) * 2)
    table.expire()
    assert blob_files(tmp_path) == kept


def test_a_restore_counts_only_the_blobs_that_it_changes(tmp_path):
    table = create(tmp_path / "t", pictures(range(50)))
    table.update({"image": b"new"}, where="id < 3")
    table.restore(snapshot=1)
    assert table.history()["rows_updated"].to_pylist() == [0, 3, 3]


@pytest.mark.parametrize("name", ["blob", "multimodal_defaults"])
@pytest.mark.filterwarnings("ignore:turning on deletion vectors")
def test_the_guides_tables_take_every_write(name, tmp_path, peer):
    path = copy_table(GUIDES / name, tmp_path / "db.db" / name)
    table = lakesift.open(path)

    def read_by_peer():
        rows = peer.ask(command="read", path=str(path), options={"blob-as-descriptor": "false"})
        return {row["id"]: from_hex(row["image"]) for row in rows}

    def rows(numbers, version):
        return [{"id": n, "embedding": [n] * 16, "image": image(n, version)} for n in numbers]

    expected = read_by_peer()
    old = list(expected)
    table.append(rows(range(20), 0))
    table.append([{"id": 20, "embedding": [1.0] * 16}])
    if name == "blob":
        before = contents(path)
        with pytest.raises(lakesift.InvalidArgument, match="modifiable to true"):
            table.upsert(rows(old[::50], 1), "id")
        assert contents(path) == before
        table.set_options({"deletion-vectors.modifiable": "true"})
    table.upsert(rows(old[::50], 1), "id")
    table.update([{"id": n, "image": image(n, 2)} for n in old[1::50]], key="id")
    table.update({"price": 1}, where="image IS NULL")
    table.delete("id IN (?)", params=[old[2::50]])
    gone = [expected[n] for first in range(3) for n in old[first::50]]
    expected |= {n: image(n) for n in range(20)} | {20: None}
    expected |= {n: image(n, 1) for n in old[::50]} | {n: image(n, 2) for n in old[1::50]}
    expected = {n: value for n, value in expected.items() if n not in old[2::50]}
    assert images_of(table) == read_by_peer() == expected
    if name == "multimodal_defaults":
        with pytest.raises(lakesift.Unsupported, match=r'ivf-pq .* "embedding" again; drop it'):
            erase(table)
        table.drop_index("embedding")
    erase(table)
    assert images_of(table) == read_by_peer() == expected
    stored = stored_bytes(path)
    assert not [value for value in gone if value and len(value) > 8 and value in stored]
    assert table.check(queries=0).sound


@pytest.mark.parametrize(
    ("maker", "file_format"), [("lakesift", None), ("pypaimon", "parquet"), ("pypaimon", "orc")]
)
def test_pypaimon_reads_every_change(peer, tmp_path, maker, file_format):
    """Most of pypaimon's rolled files have sequence numbers above any snapshot's id."""
    table = SharedBlobTable(peer, tmp_path, ["image", "sound"])
    if maker == "lakesift":
        table.create(150, partition_by=["flag"], options=ROLLING)
    else:
        table.peer_create(150, options=ROLLING | DELETES | {"file.format": file_format})
    change_in_every_way(table)


def test_merging_pypaimons_rolled_files_hides_no_later_update(peer, tmp_path):
    table = SharedBlobTable(peer, tmp_path)
    table.peer_create(100, options=ROLLING | {"compaction.min.file-num": "2"})
    table.peer_append(100)
    assert table.open().compact() == 3
    table.update(["word", "image"], 100)
    table.check_rows()


def test_pypaimons_short_updates_are_read_and_erased(peer, tmp_path):
    table = SharedBlobTable(peer, tmp_path)
    table.create(100, options=ROLLING)
    for count in (1, 30, 2):
        table.peer_update("image", count)
        table.check_rows()
    before = blob_files(tmp_path)
    erase(table.open())
    assert not before & blob_files(tmp_path)
    table.check_rows()


def test_an_added_column_is_filled_in(peer, tmp_path):
    table = SharedBlobTable(peer, tmp_path, [])
    table.create(40)
    for _ in range(2):  # The second time, no value of the dropped column may come back.
        table.open().add_column("image", "BLOB")
        table.note_blobs("image")
        table.append(10)
        table.check_rows()
        table.update(["image"], 15)
        table.check_rows()
        table.open().drop_column("image")
        table.forget_column("image")
        table.check_rows()


def test_descriptor_bytes_are_stored_and_not_followed(tmp_path):
    (tmp_path / "file").write_bytes(b"content")
    given = descriptor(str(tmp_path / "file"))
    options = {"blob-as-descriptor": "true"}
    table = create(tmp_path / "t", pictures([1]), options=options)
    table.append([{"id": 2, "image": given}])
    assert images_of(table) == {1: image(1), 2: given}


@pytest.mark.parametrize("maker", ["lakesift", "pypaimon"])
def test_a_descriptor_column(peer, tmp_path, maker):
    table = SharedBlobTable(peer, tmp_path, ["image", "link"])
    links = [descriptor(str(tmp_path / f"absent-{n}"), n).hex() for n in range(5)]
    table.columns["link"] = table.columns["link"]._replace(values=links)
    options = DELETES | {"blob-descriptor-field": "link"}
    (table.create if maker == "lakesift" else table.peer_create)(30, options=options)
    table.append(10)
    table.update(["link", "image"], 10)
    table.upsert(5)
    with pytest.raises(lakesift.InvalidArgument, match="not a serialised BlobDescriptor"):
        table.open().update({"link": b"a picture"}, where="id > 0")
    for _ in range(2):
        expected = {row["id"]: row["link"] for row in table.rows}
        assert {row["id"]: row for row in table.our_rows()} == {r["id"]: r for r in table.rows}
        theirs = table.peer_rows(options={"blob-as-descriptor": "true"})
        assert {row["id"]: row["link"] for row in theirs} == expected
        null = ids(table.open().scan(where="link IS NULL"))
        assert sorted(null) == sorted(n for n, link in expected.items() if link is None)
        table.open().compact(purge=True)


def test_a_descriptor_column_is_in_a_file_that_lists_no_columns(tmp_path):
    options = DATA_EVOLUTION | {
        "blob-descriptor-field": "image",
        "data-evolution.write-cols-optimization.enabled": "true",
    }
    link = descriptor("s3://bucket/picture")
    rows = [{"id": 1, "v": [1.0, 2.0], "image": link}]
    assert images_of(lakesift.create(tmp_path / "t", rows, options=options)) == {1: link}
