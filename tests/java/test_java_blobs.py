"""Tables with BLOB columns that lakesift and Java Paimon change in turn."""

import pytest

from blob_tables import ROLLING, SharedBlobTable, change_in_every_way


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
