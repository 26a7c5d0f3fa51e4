"""lakesift and the current pypaimon read, search and extend each other's tables."""

import pytest

import lakesift
from interop import COLUMNS, DATA_EVOLUTION, DECLARED, KEYS, VECTOR, SharedTable, spelt
from support import EVERY

STATISTICS = {"metadata.stats-mode": "truncate(16)"}
DELETIONS = {"deletion-vectors.enabled": "true"}
PARTITIONED = pytest.mark.parametrize("partition_by", [[], ["shop"]], ids=["whole", "partitioned"])
METRICS = pytest.mark.parametrize("metric", ["l2", "cosine", "inner_product"])
PARTITION_KEYS = [column for column in KEYS if column not in ("single", "wide")]


class WithSharedTable:
    @pytest.fixture
    def share(self, peer, tmp_path):
        before = lakesift.configure()
        # With nothing cached, an index is cheaper than the column even in a small table.
        lakesift.configure(cache_bytes=0)
        yield lambda columns, **arguments: SharedTable(peer, tmp_path, columns, **arguments)
        lakesift.configure(**before)


class TestRoundTrips(WithSharedTable):
    """These run against Java Paimon too."""

    @PARTITIONED
    def test_peer_reads_and_extends_our_table_of_every_type(self, share, partition_by):
        table = share(COLUMNS)
        table.create(60, partition_by=partition_by)
        table.append(40)
        table.delete(10)
        table.open().create_index("v")
        table.open().create_index("word")
        table.check_rows()
        table.peer_append(30)
        table.peer_delete(10)
        table.check_rows()
        table.check_search(("word", ">=", ["a"]))
        table.delete(10)
        table.append(10)
        table.check_rows()

    @PARTITIONED
    def test_we_read_and_extend_the_peers_table_of_every_type(self, share, partition_by):
        table = share(COLUMNS)
        table.peer_create(60, partition_by, DELETIONS | STATISTICS)
        table.peer_append(40)
        table.peer_update("price", 20)
        table.peer_update("v", 20)
        table.peer_delete(10)
        table.check_rows()
        for column in [*KEYS, "nanos"]:
            table.check_filters(column)
        table.append(30)
        table.delete(10)
        table.open().create_index("v")
        table.check_rows()
        assert table.check_search(("day", "<", [1]))["raw_rows_scored"] == 0

    @pytest.mark.parametrize("column", KEYS)
    def test_peer_prunes_rightly_by_our_statistics(self, share, column):
        table = share([column])
        table.create(1)
        for _ in range(6):
            table.append(2)
        table.check_peer_filters(column)

    @PARTITIONED
    @pytest.mark.parametrize("kind", ["btree", "bitmap"])
    def test_peer_finds_rows_through_our_indexes(self, share, peer, kind, partition_by):
        # pypaimon expects the keys of a bitmap in the order of their bytes.
        columns = ["flag", "word"] if (peer.name, kind) == ("pypaimon", "bitmap") else list(KEYS)
        table = share([*columns, "shop"])
        table.create(100, partition_by=partition_by)
        table.delete(10)
        for column in columns:
            table.open().create_index(column, kind)
        table.append(50)
        table.delete(10)
        small = {"sorted-index.records-per-range": 20}
        for column in columns:
            table.open().create_index(column, kind, options=small)
            table.check_peer_lookups(column)
        table.append(20)
        table.check_peer_filters("word")

    @pytest.mark.parametrize("compression", ["none", "zstd", "lz4"])
    @pytest.mark.parametrize("kind", ["btree", "bitmap"])
    def test_peer_reads_our_indexes_of_many_blocks(self, share, kind, compression):
        table = share(["word"])
        table.create(2000)
        block = "block-size" if kind == "btree" else "dictionary-block-size"
        options = {f"{kind}-index.compression": compression, f"{kind}-index.{block}": "32 b"}
        table.open().create_index("word", kind, options=options)
        table.check_peer_lookups("word")

    @PARTITIONED
    @pytest.mark.parametrize("kind", ["btree", "bitmap"])
    def test_we_find_rows_through_the_peers_indexes(self, share, kind, partition_by):
        table = share([*KEYS, "shop"])
        table.peer_create(120, partition_by, DELETIONS)
        table.peer_delete(10)
        for column in KEYS:
            table.peer_index(column, kind, {"btree-index.bloom-filter.enabled": "true"})
        table.peer_append(20)
        table.peer_delete(10)
        for column in KEYS:
            assert table.check_filters(column) > 0, column

    def test_each_continues_the_others_index(self, share):
        table = share(["medium"])
        table.create(50)
        table.open().create_index("medium", "btree")
        table.peer_append(50)
        table.peer_index("medium", "btree")
        table.append(50)
        table.open().create_index("medium")
        assert (table.index_info("medium")["files"], table.check_filters("medium") > 0) == (3, True)
        table.check_peer_lookups("medium")

    @pytest.mark.parametrize("legacy_names", ["true", "false"])
    @pytest.mark.parametrize("column", PARTITION_KEYS)
    def test_partitions_of_awkward_values(self, share, column, legacy_names):
        table = share([column])
        table.peer_create(30, [column], {"partition.legacy-name": legacy_names} | DELETIONS)
        table.check_rows()
        if (column, legacy_names) != ("zoned", "false"):
            table.append(30)
            table.delete(5)
            table.check_rows()
        table.check_filters(column)

    @pytest.mark.parametrize("keys", [["single"], ["wide"], ["word", "wide"]], ids="/".join)
    def test_we_find_folders_whose_names_depend_on_the_writer(self, share, keys):
        table = share(keys)
        table.peer_create(40, keys, DELETIONS | {"index-file-in-data-file-dir": "true"})
        table.peer_delete(5)
        assert spelt(table.our_rows()) == spelt(table.rows)

    def test_types_with_a_declared_length_or_precision(self, share):
        table = share(DECLARED)
        table.peer_create(40, options=STATISTICS, vector=VECTOR)
        indexed = [column for column in DECLARED if column not in ("hash", "blob", "zoned_nanos")]
        for column in indexed:
            table.peer_index(column, "btree")
        table.append(40)
        table.check_rows()
        for column in indexed:
            table.open().create_index(column)
            table.check_peer_lookups(column)
        for column in DECLARED:
            assert (table.check_filters(column) > 0) == (column in indexed), column

    @pytest.mark.parametrize("column", ["odd", "nanos", "word", "raw"])
    def test_we_prune_rightly_by_the_peers_statistics(self, share, column):
        table = share([column])
        table.peer_create(1, options=STATISTICS)
        for count in [1, 2, 3] * 5:
            table.peer_append(count)
        table.check_filters(column)

    @pytest.mark.parametrize("kind", ["btree", "bitmap"])
    @pytest.mark.parametrize("column", ["odd", "nanos"])
    def test_the_peers_keys_of_nan_zeros_and_nanoseconds(self, share, column, kind):
        table = share([column])
        table.peer_create(100)
        table.peer_index(column, kind)
        table.check_filters(column)

    def test_dropped_partitions_and_rollback(self, share):
        table = share(["shop", "medium"])
        table.create(60, partition_by=["shop"])
        table.open().create_index("v")
        table.open().create_index("medium")
        table.delete(10)
        snapshot, rows = table.open().snapshot_id, table.rows
        table.ask("truncate_partition", key="shop", value="north")
        table.rows = [row for row in rows if row["shop"] != "north"]
        table.append(20)
        table.check_rows()
        table.check_search(("medium", "<", [2]))
        table.ask("roll_back", snapshot=snapshot)
        table.rows = rows
        table.append(20)
        table.peer_append(20)
        table.check_rows()
        table.check_search(("medium", "<", [2]))

    @pytest.mark.parametrize("buckets", [{}, {"bucket": "3", "bucket-key": "id"}])
    def test_a_plain_append_table_is_searched_but_not_written(self, share, buckets):
        table = share(["medium", "shop"])
        options = dict.fromkeys(DATA_EVOLUTION, "false") | buckets
        table.peer_create(40, [] if buckets else ["shop"], options)
        table.peer_append(40)
        assert spelt(table.our_rows()) == spelt(table.rows)
        table.check_search(("medium", "<", [2]))
        with pytest.raises(lakesift.Unsupported, match="row-tracking.enabled"):
            table.append(1)

    def test_external_paths(self, share, tmp_path):
        table = share(["medium", "shop"])
        options = {
            "data-file.external-paths": (tmp_path / "data").as_uri(),
            "data-file.external-paths.strategy": "round-robin",
            "global-index.external-path": (tmp_path / "index").as_uri(),
        }
        table.peer_create(60, ["shop"], options | DELETIONS)
        table.peer_index("medium", "btree")
        table.peer_delete(5)
        assert not list(table.path.rglob("*.parquet"))
        assert table.check_filters("medium") > 0
        table.append(20)
        table.delete(5)
        table.open().create_index("medium")
        table.check_rows()
        table.check_peer_lookups("medium")

    def test_tags_and_branches(self, share):
        table = share(["medium"])
        table.create(30)
        table.open().create_index("v")
        table.open().create_tag("ours")
        first = table.rows
        table.peer_append(10)
        table.ask("create_tag", name="theirs")
        second = table.rows
        table.delete(5)
        main = table.rows
        assert spelt(table.peer_rows(options={"scan.tag-name": "ours"})) == spelt(first)
        assert spelt(table.our_rows(tag="theirs")) == spelt(second)

        table.ask("create_branch", name="trial", tag="ours")
        table.branch, table.rows = "trial", first
        table.check_rows()
        table.peer_append(10)
        table.check_rows()
        assert table.check_search()["raw_rows_scored"] == 10
        table.append(10)
        table.check_rows()
        table.branch, table.rows = None, main
        table.check_rows()

    @pytest.mark.parametrize("optimized", ["true", "false"])
    def test_vectors_in_files_of_their_own(self, share, optimized):
        table = share(["medium", "word"])
        options = {
            "vector.file.format": "parquet",
            "data-evolution.write-cols-optimization.enabled": optimized,
        }
        table.peer_create(50, options=options | DELETIONS, vector=VECTOR)
        assert list(table.path.rglob("*.vector.parquet"))
        table.append(50)
        table.peer_update("medium", 20)
        table.check_rows()
        table.delete(10)
        table.open().create_index("v")
        table.check_rows()
        table.check_search(("medium", ">=", [0]))

    def test_our_indexes_follow_the_peers_changes(self, share):
        table = share(["medium", "small", "word"])
        table.create(100, options={"global-index.column-update-action": "IGNORE"})
        for column in ("medium", "word", "v"):
            table.open().create_index(column)
        table.peer_update("word", 30)
        table.peer_update("v", 30)
        table.ask("retype_column", column="small", kind="BIGINT")
        table.ask("rename_column", old="small", new="big")
        table.columns["big"] = COLUMNS["big"]
        del table.columns["small"]
        for row in table.rows:
            row["big"] = row.pop("small")
        table.check_rows()
        assert table.check_filters("medium") > 0
        assert table.check_filters("word") == 0
        assert table.check_search()["index_rows_scored"] == 0

        table.append(20)
        for column in ("word", "big", "v"):
            table.open().create_index(column)
        assert table.check_search()["raw_rows_scored"] == 0
        table.check_peer_lookups("word")
        table.check_peer_lookups("big")

    def test_peer_reads_merged_manifests(self, share):
        table = share(["shop"])
        table.create(5, partition_by=["shop"], options={"manifest.merge-min-count": 3})
        for _ in range(4):
            table.peer_append(3)
            table.append(3)
        table.check_rows()
        table.check_peer_filters("shop")


class TestVectorIndexes(WithSharedTable):
    @METRICS
    @PARTITIONED
    def test_pypaimon_finds_neighbours_through_our_index(self, share, metric, partition_by):
        table = share(["word", "shop"], metric=metric)
        table.create(300, partition_by=partition_by)
        table.delete(20)
        options = {"global-index.row-count-per-shard": 200, "ivf-flat.nlist": 4}
        table.open().create_index("v", options=options)
        table.append(100)
        table.open().create_index("v", options=options)
        table.open().create_index("word")
        table.delete(20)
        for where in (None, ("word", "IN", ["a", "é"])):
            query = table.vector()
            expected = table.nearest(query, 10, where)
            assert table.peer_search(query, 10, EVERY, where) == pytest.approx(expected, abs=1e-5)

    @METRICS
    @pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq", "ivf-rq"])
    def test_pypaimon_finds_each_row_in_its_nearest_list(self, share, kind, metric):
        table = share([], metric=metric)
        table.create(400)
        table.open().create_index("v", kind, options={f"{kind}.nlist": 4})
        slack = {"l2": 0.01, "cosine": 0.1, "inner_product": 1}[metric] * (kind != "ivf-flat")
        for row in table.rows[:5]:
            found = table.peer_search(row["v"], 400, 1)
            exact = table.nearest(row["v"], EVERY, None)
            assert row["id"] in found
            assert len(found) < 400
            assert found == pytest.approx({n: exact[n] for n in found}, rel=0.1, abs=slack)

    @METRICS
    @pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq", "ivf-pq", "ivf-rq"])
    def test_we_search_pypaimons_index(self, share, kind, metric):
        table = share(["word"], metric=metric)
        table.peer_create(600, options={f"{kind}.metric": metric} | DELETIONS, vector=VECTOR)
        table.peer_delete(10)
        table.peer_index("v", kind, {"global-index.row-count-per-shard": "300"})
        table.peer_index("word", "bitmap")
        table.peer_append(25)
        assert table.check_search()["raw_rows_scored"] == 25
        table.peer_delete(50)
        assert table.check_search(("word", "<>", ["a"]))["shards_searched"] == 2

    def test_pypaimon_indexes_our_table_by_its_options(self, share):
        table = share([], metric="cosine")
        table.create(200)
        table.peer_index("v", "ivf-flat")
        assert table.check_search()["raw_rows_scored"] == 0
