"""Tables with BLOB columns that lakesift and Java Paimon change in turn."""

import pytest

import lakesift
from blob_tables import ROLLING, SharedBlobTable, change_in_every_way, descriptor, images_of
from interop import array
from keyed_table import KeyedTable
from support import ids


@pytest.mark.parametrize("maker", ["lakesift", "java"])
def test_java_reads_every_change(peer, tmp_path, maker):
    table = SharedBlobTable(peer, tmp_path, ["image", "sound"])
    if maker == "lakesift":
        table.create(150, partition_by=["flag"], options=ROLLING)
    else:
        table.peer_create(150, options=ROLLING | {"deletion-vectors.enabled": "true"})
    change_in_every_way(table)


def test_java_appends_compacts_and_expires_beside_our_blobs(peer, tmp_path):
    table = SharedBlobTable(peer, tmp_path, [])
    table.create(30, options=ROLLING)
    table.open().add_column("image", "BLOB")
    table.note_blobs("image")
    for step in (
        lambda: table.peer_append(60),
        lambda: table.update(["image"], 40),
        lambda: table.append_without("image", 10),
        lambda: table.append(60),
        lambda: table.ask("compact"),
        lambda: table.update(["image"], 40),
        lambda: table.peer_delete(10),
        lambda: table.ask("expire"),
        lambda: table.ask("remove_orphans"),
    ):
        step()
        table.check_rows()


def keyed_with_blobs(peer, warehouse, options):
    """Each row is written twice. Only the first ends without a blob."""
    table = KeyedTable(peer, warehouse, options, columns={"image": "BLOB", "v": array("FLOAT")})
    for uris in (["old", None, "old"], [None, "new", "new"]):
        values = [uri and descriptor(uri).hex() for uri in uris]
        table.ask("append", rows=[table.row(n, image=value) for n, value in enumerate(values)])
    return lakesift.open(table.path)


def test_a_primary_key_tables_managed_blobs_are_refused(peer, tmp_path):
    table = keyed_with_blobs(peer, tmp_path, {})
    assert sorted(ids(table.scan())) == [0, 1, 2]
    for read in (lambda: images_of(table), lambda: table.count("image IS NULL")):
        with pytest.raises(lakesift.Unsupported, match="managed blobs"):
            read()


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_a_primary_key_tables_descriptors_are_returned(peer, tmp_path, file_format):
    options = {"blob-descriptor-field": "image", "file.format": file_format}
    table = keyed_with_blobs(peer, tmp_path, options)
    assert images_of(table) == {0: None, 1: descriptor("new"), 2: descriptor("new")}
    assert ids(table.scan(where="image IS NULL")) == [0]
