"""lakesift and Java Paimon read, search and extend each other's tables. Run by `make test-java`."""

import contextlib

import pytest

import lakesift
from interop import KEYS, PeerError, spelt
from support import ids
from test_pypaimon import DELETIONS, PARTITIONED, TestRoundTrips, WithSharedTable

__all__ = ["TestRoundTrips"]

TYPES = ["BOOLEAN", "TINYINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(10, 1)", "BYTES"]
TYPES += ["DATE", "TIME(3)", "TIMESTAMP(0)", "TIMESTAMP(2)", "TIMESTAMP(3) WITH LOCAL TIME ZONE"]
TEXT_TYPES = ["STRING", "VARCHAR(3)", "CHAR(4)"]


class TestJavaOnly(WithSharedTable):
    @pytest.mark.parametrize("compression", ["none", "zstd", "lz4"])
    @pytest.mark.parametrize("version", ["1", "2"])
    def test_btree_versions_and_compressed_blocks(self, share, version, compression):
        table = share(KEYS)
        table.peer_create(12)
        options = {"btree-index.file-version": version, "btree-index.compression": compression}
        for more in (0, 1000):  # Version 2 stores one row, a few and many in three ways.
            if more:
                table.peer_append(more)
            for column in KEYS:
                table.peer_index(column, "btree", options | {"btree-index.block-size": "256 b"})
        assert {file.read_bytes()[-8] for file in table.path.glob("index/*")} == {int(version)}
        for column in KEYS:
            assert table.check_filters(column) > 0, column

    @pytest.mark.parametrize("compression", ["zstd", "lz4", "lzo"])
    @pytest.mark.parametrize("kind", ["btree", "bitmap"])
    def test_filters_are_right_under_every_compression(self, share, kind, compression):
        table = share(["word", "huge"])
        table.peer_create(1000)
        for column in table.columns:
            table.peer_index(column, kind, {f"{kind}-index.compression": compression})
            table.check_filters(column)

    def test_a_btree_of_two_columns_is_set_aside(self, share):
        table = share(["medium", "word"])
        table.peer_create(100)
        table.peer_index("medium,word", "btree")
        assert "several columns" in table.index_info("medium")["set_aside"][0]["reason"]
        assert table.check_filters("medium") == 0
        with pytest.raises(lakesift.Unsupported, match="several columns"):
            lakesift.open(table.path).create_index("medium", "btree")

    def test_multivalue_index(self, share):
        table = share(["tags"])
        table.peer_create(200)
        table.peer_index("tags", "multivalue")
        table.append(20)
        assert table.check_filters("tags") > 0

    def test_an_index_of_another_column_is_carried_forward(self, share):
        table = share(["tags", "word"])
        table.peer_create(50, options=DELETIONS)
        table.peer_index("tags", "multivalue")
        before = table.index_info("tags")["bytes"]
        table.delete(5)
        table.open().create_index("word")
        table.ask("expire")
        assert table.index_info("tags")["bytes"] == before
        assert table.check_filters("tags") > 0

    @PARTITIONED
    @pytest.mark.parametrize("in_data_folder", ["true", "false"])
    def test_64_bit_deletion_vectors(self, share, partition_by, in_data_folder):
        table = share(["shop"])
        options = {
            "deletion-vectors.bitmap64": "true",
            "index-file-in-data-file-dir": in_data_folder,
        }
        table.peer_create(100, partition_by, DELETIONS | options)
        for delete in (table.peer_delete, table.delete, table.peer_delete):
            delete(10)
            table.check_rows()

    @PARTITIONED
    def test_java_maintains_our_table(self, share, partition_by):
        table = share([*KEYS, "nanos", "point", "shop"])
        table.create(60, partition_by=partition_by)
        table.append(60)
        table.peer_update("price", 30)
        table.open().create_index("v")
        table.open().create_index("word", "btree")
        table.delete(20)
        for command in ("compact", "compact_manifests", "expire"):
            table.ask(command)
            table.check_rows()
            assert table.check_filters("word") > 0
            assert table.check_search()["raw_rows_scored"] == 0
        table.append(20)
        for command in ("reassign_row_ids", "materialize_deletions", "expire"):
            table.ask(command)
            table.check_rows()
            table.check_filters("word")
            table.check_search()
        table.append(20)
        table.delete(5)
        table.open().create_index("word", "btree")
        table.check_rows()
        table.check_peer_lookups("word")

    @PARTITIONED
    def test_compaction_merges_adjacent_files(self, share, partition_by):
        table = share(["word", "shop"])
        table.columns["shop"] = table.columns["shop"]._replace(values=[])
        table.create(40, partition_by=partition_by)
        for _ in range(3):
            table.open().create_index("word", "btree")
            table.delete(5)
            table.append(40)
        table.ask("compact")
        assert table.open().info().to_dict()["files"] == 1
        table.check_rows()
        # The merged file is newer than the indexes, so nothing proves that they are fresh.
        assert table.check_filters("word") == 0
        table.delete(5)
        table.open().create_index("word")
        assert table.check_filters("word") > 0
        table.check_rows()
        table.check_peer_lookups("word")

    @PARTITIONED
    def test_companion_files_outlast_appends_and_go_stale_by_compaction(self, share, partition_by):
        table = share(["shop"])
        table.columns["shop"] = table.columns["shop"]._replace(values=[])
        table.create(120, partition_by=partition_by)
        table.open().create_index("v", options={"global-index.row-count-per-shard": 3})

        def strategy():
            query, opened = table.vector(), table.open()
            assert ids(opened.search(query, 3, recall=0.999)) == list(table.nearest(query, 3, None))
            return opened.explain(query, 3).to_dict()["strategy"]["name"]

        for _ in range(5):
            table.peer_append(10)
        table.check_rows()
        assert strategy() == "calibrated"
        table.ask("compact")
        table.check_rows()
        assert strategy() == "exact"
        table.open().create_index("v", options={"global-index.row-count-per-shard": 3})
        assert strategy() == "calibrated"
        assert table.index_info("v")["companions"]["files"] == 1
        table.check_rows()

    @pytest.mark.parametrize("column", KEYS)
    def test_a_retyped_column_reads_as_in_java_or_is_refused(self, share, column):
        table = share([column])
        table.peer_create(40)
        compared = 0
        # The digits of a float depend on the JDK.
        for kind in TYPES + TEXT_TYPES * (column not in ("single", "wide")):
            (table.path / "schema/schema-1").unlink(missing_ok=True)
            with contextlib.suppress(PeerError, lakesift.Unsupported):
                table.ask("retype_column", column=column, kind=kind)
                assert spelt(table.our_rows()) == spelt(table.peer_rows()), kind
                compared += 1
        assert compared > 1

    def test_source_metadata_proves_freshness_without_history(self, share):
        table = share(["medium", "word"])
        table.peer_create(100, options={"global-index.column-update-action": "IGNORE"})
        table.peer_update("medium", 30)
        table.peer_index("medium", "btree")
        table.peer_index("word", "btree")
        table.peer_update("word", 30)
        for command in ("expire", "compact", "expire"):
            table.ask(command)
            assert table.check_filters("medium") > 0
            assert table.check_filters("word") == 0

    def test_java_refreshes_our_index_only_when_it_is_stale(self, share):
        table = share(["medium"])
        table.create(100, options={"global-index.column-update-action": "IGNORE"})
        built = table.open().create_index("medium")
        table.peer_index("medium", "btree")
        assert table.open().snapshot_id == built
        table.peer_update("medium", 30)
        table.peer_index("medium", "btree")
        assert table.index_info("medium")["set_aside"] == []
        assert table.check_filters("medium") > 0

    @pytest.mark.parametrize(
        "options",
        [
            {"manifest.compression": "snappy", "file.compression": "snappy"},
            {"manifest.compression": "deflate", "file.compression": "gzip"},
            {"manifest.compression": "null", "file.compression": "lz4"},
            {"parquet.writer.version": "v2", "parquet.enable.dictionary": "false"},
            {"parquet.page.row.count.limit": "7", "parquet.block.size": "1024"},
            {"metadata.stats-mode": "full", "metadata.stats-dense-store": "false"},
            {"data-file.path-directory": "data", "partition.default-name": "none"},
            {"file-index.bloom-filter.columns": "word", "file-index.in-manifest-threshold": "1 b"},
        ],
        ids=lambda options: "=".join(next(iter(options.items()))),
    )
    def test_file_options(self, share, options):
        table = share([*KEYS, "nanos", "tags", "counts", "point", "shop"])
        table.peer_create(300, ["shop"], options | DELETIONS)
        assert spelt(table.our_rows()) == spelt(table.rows)
        table.append(50)
        table.delete(10)
        table.check_rows()
        table.check_search(("word", "=", ["a"]))
