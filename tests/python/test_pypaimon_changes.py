"""pypaimon reads the same rows after each verb that changes a table, and goes on writing."""

import datetime

import pytest

from interop import COLUMNS, VECTOR, spelt
from support import EVERY
from test_pypaimon import DELETIONS, PARTITIONED, WithSharedTable

AT_ONCE = datetime.timedelta(0)


def grow(table, appends=6):
    """Gives a compaction small files, small index files and a few deleted rows."""
    for _ in range(appends):
        table.append(24)
        table.open().refresh_indexes()
    table.delete(3)


def indexed_table(share, partition_by, **arguments):
    table = share(["medium", "small", "word", "shop"])
    table.columns["shop"] = table.columns["shop"]._replace(values=["north"])
    table.create(100, partition_by=partition_by, **arguments)
    table.open().create_index("v", options={"ivf-flat.nlist": 4})
    table.open().create_index("medium", "btree")
    table.open().create_index("word", "bitmap")
    return table


def merge_schema(table):
    table.note_column("day")
    table.append(10, merge_schema=True)


def add_column(table):
    table.open().add_column("point", COLUMNS["point"].arrow)
    table.note_column("point")
    table.check_rows()
    table.update(["point"], 20)


def drop_and_add_column(table):
    table.open().drop_column("small")
    table.forget_column("small")
    table.check_rows()
    table.open().add_column("small", "SMALLINT")
    table.note_column("small")


def widen_and_rename_column(table):
    table.open().widen_column("medium", "BIGINT")
    table.check_rows()
    table.open().rename_column("medium", "big")
    table.note_column("big", source="medium")


def compact(table, purge=False):
    grow(table)
    table.update(["word", "v"], 10)
    files = table.open().info().to_dict()["files"]
    table.open().compact(purge=purge)
    assert table.open().info().to_dict()["files"] < files


def purge(table):
    compact(table, purge=True)


def expire(table):
    purge(table)
    table.open().expire(older_than=AT_ONCE)


def restore(table):
    """Undoes a change of every kind."""
    table.delete(5)
    table.update(["word"], 10)
    snapshot, rows = table.open().snapshot_id, table.rows
    table.upsert(10)
    table.update(["word", "v"], 10)
    table.open().restore(snapshot=snapshot)
    table.rows = rows


def restore_after_purge(table):
    table.delete(5)
    table.open().create_tag("before")
    rows = table.rows
    expire(table)
    table.open().restore(tag="before")
    table.rows = rows
    table.open().drop_tag("before")


def refresh_indexes(table):
    table.upsert(10)
    table.update(["word", "v"], 10)
    table.open().refresh_indexes()


CHANGES = {
    "upsert": lambda table: table.upsert(10),
    "update": lambda table: table.update(["word", "v"], 10),
    "update_where": lambda table: table.update_where("small", ("word", ">=", ["a"])),
} | {
    change.__name__: change
    for change in [
        *(merge_schema, add_column, drop_and_add_column, widen_and_rename_column),
        *(compact, purge, expire, restore, restore_after_purge, refresh_indexes),
    ]
}


class TestChanges(WithSharedTable):
    """These run against Java Paimon too."""

    @PARTITIONED
    @pytest.mark.parametrize("change", CHANGES)
    def test_peer_reads_the_same_rows_and_goes_on(self, share, change, partition_by):
        table = indexed_table(share, partition_by)
        CHANGES[change](table)
        table.check_rows()
        table.peer_append(10)
        table.peer_delete(10)
        table.check_rows()
        table.upsert(10)
        table.open().compact(purge=True)
        table.peer_update("small", 10)
        table.check_rows()
        table.check_search(("word", ">=", ["a"]))
        assert table.open().check(queries=0).sound

    @PARTITIONED
    def test_we_change_the_peers_table_of_every_type(self, share, partition_by):
        table = share(COLUMNS)
        table.peer_create(60, partition_by, DELETIONS)
        for _ in range(5):
            table.peer_append(20)
        table.peer_update("price", 20)
        table.peer_delete(3)
        snapshot, rows = table.open().snapshot_id, table.rows
        table.update([column for column in COLUMNS if column != "shop"], 30)
        table.check_rows()
        table.upsert(3)
        for arguments in ({}, {"purge": True}):
            table.open().compact(**arguments)
            table.check_rows()
        table.open().restore(snapshot=snapshot)
        table.rows = rows
        table.open().expire(older_than=AT_ONCE)
        table.peer_append(10)
        table.check_rows()

    @pytest.mark.parametrize("change", ["update", "compact", "purge", "restore"])
    def test_vectors_in_files_of_their_own(self, share, change):
        table = share(["word"])
        table.peer_create(50, options={"vector.file.format": "parquet"} | DELETIONS, vector=VECTOR)
        CHANGES[change](table)
        table.check_rows()
        table.peer_append(10)
        table.peer_delete(5)
        table.check_rows()

    @pytest.mark.parametrize("column", ["medium", "word", "micros"])
    def test_peer_prunes_rightly_by_the_statistics_of_changed_files(self, share, column):
        table = share([column])
        table.create(2)
        for _ in range(6):
            table.append(2)
        table.update([column], 5)
        table.check_peer_filters(column)
        table.open().compact()
        table.check_peer_filters(column)

    @PARTITIONED
    @pytest.mark.parametrize("change", ["compact", "expire", "restore", "refresh_indexes"])
    def test_peer_finds_rows_through_the_indexes(self, share, change, partition_by):
        table = indexed_table(share, partition_by)
        CHANGES[change](table)
        table.check_peer_lookups("medium")
        table.check_peer_lookups("word")

    @PARTITIONED
    def test_peer_filters_rightly_after_an_update_that_drops_the_index(self, share, partition_by):
        options = {"global-index.column-update-action": "DROP_PARTITION_INDEX"}
        table = indexed_table(share, partition_by, options=options)
        table.update(["word"], 30)
        table.check_peer_filters("word")

    def test_peer_finds_rows_through_the_index_of_a_widened_column(self, share):
        table = indexed_table(share, [])
        widen_and_rename_column(table)
        table.check_peer_lookups("big")

    def test_peer_reads_the_tags_and_branches_that_an_expiry_keeps(self, share):
        table = indexed_table(share, [])
        snapshot, first = table.open().snapshot_id, table.rows
        table.upsert(10)
        table.open().create_tag("ours", snapshot=snapshot)
        table.ask("create_tag", name="theirs")
        table.ask("create_branch", name="trial", tag="theirs")
        table.open().drop_tag("theirs")
        second = table.rows
        expire(table)
        table.check_rows()
        assert spelt(table.peer_rows(options={"scan.tag-name": "ours"})) == spelt(first)
        table.branch, table.rows = "trial", second
        table.peer_append(10)
        table.check_rows()


class TestVectorIndexes(WithSharedTable):
    @PARTITIONED
    @pytest.mark.parametrize(
        "change", ["compact", "expire", "restore", "restore_after_purge", "refresh_indexes"]
    )
    def test_pypaimon_finds_neighbours_through_our_index(self, share, change, partition_by):
        table = indexed_table(share, partition_by)
        CHANGES[change](table)
        for where in (None, ("word", "IN", ["a", "é"])):
            query = table.vector()
            expected = table.nearest(query, 10, where)
            assert table.peer_search(query, 10, EVERY, where) == pytest.approx(expected, abs=1e-5)
