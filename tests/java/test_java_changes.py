"""Java Paimon after each verb that changes a table, and each verb after Java's maintenance."""

import pytest

from interop import spelt
from test_pypaimon import PARTITIONED, WithSharedTable
from test_pypaimon_changes import CHANGES, TestChanges, grow, indexed_table

__all__ = ["TestChanges"]


def check_whole(table):
    table.check_rows()
    table.check_filters("word")
    table.check_search(("word", ">=", ["a"]))
    assert table.open().check(queries=0).to_dict()["problems"] == []


def clean(table):
    table.ask("expire")
    table.ask("remove_orphans")


class TestJavasMaintenance(WithSharedTable):
    @PARTITIONED
    @pytest.mark.parametrize("compaction", ["compact", "materialize_deletions"])
    @pytest.mark.parametrize("change", CHANGES)
    def test_we_go_on_after_it(self, share, change, compaction, partition_by):
        table = indexed_table(share, partition_by)
        grow(table, 2)
        table.upsert(5)
        table.update(["small"], 10)
        table.ask(compaction)
        clean(table)
        check_whole(table)
        CHANGES[change](table)
        check_whole(table)

    @PARTITIONED
    @pytest.mark.parametrize("change", CHANGES)
    def test_it_spares_what_we_committed(self, share, change, partition_by):
        table = indexed_table(share, partition_by)
        CHANGES[change](table)
        coverage = table.index_info("v")["coverage"]
        clean(table)
        check_whole(table)
        assert table.index_info("v")["coverage"] == coverage
        grow(table, 2)
        table.update(["word"], 5)
        for compaction in ("compact", "materialize_deletions"):
            table.ask(compaction)
            clean(table)
            check_whole(table)

    @pytest.mark.parametrize("change", ["compact", "purge", "restore"])
    def test_its_expiry_goes_one_snapshot_at_a_time(self, share, change):
        """A file that one commit removes and a later one restores must outlive the first."""
        table = indexed_table(share, [])
        table.delete(5)
        snapshot, first = table.open().snapshot_id, table.rows
        CHANGES[change](table)
        table.open().restore(snapshot=snapshot)
        table.rows = first
        table.append(5)
        for keep in range(table.open().history().num_rows - 1, 0, -1):
            table.ask("expire", keep=keep)
            assert table.open().history().num_rows == keep
            assert spelt(table.our_rows()) == spelt(table.rows)
        check_whole(table)

    def test_it_spares_the_files_of_our_tag(self, share):
        table = indexed_table(share, [])
        table.delete(5)
        snapshot, first = table.open().snapshot_id, table.rows
        CHANGES["purge"](table)
        table.open().create_tag("kept", snapshot=snapshot)
        clean(table)
        table.open().restore(tag="kept")
        table.rows = first
        table.open().drop_tag("kept")
        clean(table)
        check_whole(table)
