"""The round trips and bytes of cold searches, of later ones and of small writes, on S3."""

import shutil
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import lake
import lakesift
from lake import CLUSTER, EVERY_ROW, FILTERS, PART, PRICE, QUERIES, ROWS
from s3_proxy import Proxy, megabytes, round_trips
from support import ids, line

VECTOR_INDEX = "index/vector-"


@pytest.fixture
def slow(minio):
    lake.forget()
    with Proxy(minio, lake.DELAY) as proxy:
        yield proxy


@pytest.fixture
def proxy(proxy):
    lake.forget()
    return proxy


def index_megabytes(minio, uri):
    return sum(size for name, size in minio.objects(uri).items() if VECTOR_INDEX in name) / 1e6


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("shape", ["at once", "grown"])
def test_cold_and_later_searches(shape, name, lake_tables, slow):
    uri, live = lake_tables[shape]
    where, passes = FILTERS[name]
    table = lakesift.open(uri, storage=slow.storage)
    answers = [ids(table.search(QUERIES[0], where=where))]
    cold = slow.take()
    assert round_trips(cold) <= 12
    assert megabytes(cold) <= 8

    assert ids(table.search(QUERIES[0], where=where)) == answers[0]
    again = slow.take()
    assert (round_trips(again), megabytes(again)) == (1, 0)

    answers += [ids(table.search(query, where=where)) for query in QUERIES[1:11]]
    later = slow.take()
    assert round_trips(later) <= 50
    assert megabytes(later) <= 8
    assert lake.recall(answers, QUERIES[:11], live & passes) >= 0.95


def test_few_rows_are_read_from_the_table_until_the_index_is_loaded(lake_tables, proxy):
    table = lakesift.open(lake_tables["at once"][0], storage=proxy.storage)
    plan = table.explain(QUERIES[0], where="price = 7", analyze=True)
    assert "from the table" in plan.to_dict()["strategy"]["reason"]
    for way in ({}, {"exact": True}, {"where": table.prepare("price = 7")}):
        found = table.search(QUERIES[0], **{"where": "price = 7"} | way)
        assert ids(found) == lake.nearest(QUERIES[0], PRICE == 7)
    requests = proxy.take()
    assert not [request for request in requests if request.is_in(VECTOR_INDEX)]
    assert megabytes(requests) < 2

    table.warm()
    proxy.take()
    plan = table.explain(QUERIES[0], where="price = 8", analyze=True)
    assert "from the table" not in plan.to_dict()["strategy"]["reason"]
    assert megabytes(proxy.take()) == 0


@pytest.mark.parametrize(
    ("where", "passes"),
    [
        ("price < 30", PRICE < 30),
        ("price < 200", PRICE < 200),
        ("price < 6000", PRICE < 6000),
        ("cluster >= 180", CLUSTER >= 180),
        ("cluster < 10 OR price < 1000", (CLUSTER < 10) | (PRICE < 1000)),
        ("id >= 5000 AND id < 7000", (np.arange(ROWS) >= 5000) & (np.arange(ROWS) < 7000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("shape", ["at once", "grown"])
def test_recall_holds_however_a_cold_search_reads(shape, where, passes, lake_tables, minio):
    uri, live = lake_tables[shape]
    lake.forget()
    table = lakesift.open(uri, storage=minio.storage)
    answers = [ids(table.search(query, where=where, select=["id"])) for query in QUERIES[:30]]
    assert lake.recall(answers, QUERIES[:30], live & passes) >= 0.95


@pytest.mark.parametrize(("columns", "rows"), [(40, 40_000), (500, 2000)])
def test_result_columns_are_read_together(columns, rows, minio, slow):
    values = np.random.default_rng(1).integers(0, 1 << 40, (columns, rows))
    more = {
        f"c{n}": (values[n] % 50).astype(str) if n % 4 == 0 else values[n] for n in range(columns)
    }
    uri = minio.new_uri()
    lakesift.create(uri, lake.rows(range(rows), **more), storage=minio.storage).create_index("v")
    found = lakesift.open(uri, storage=slow.storage).search(QUERIES[0])
    assert round_trips(slow.take()) <= 14
    assert len(found) == 10
    for name, column in more.items():
        assert found[name].to_pylist() == column[ids(found)].tolist()


@pytest.mark.parametrize("is_indexed", [True, False])
def test_the_shards_of_a_filter_are_read_together(is_indexed, minio, slow):
    shards, rows = 12, 50_000
    keys = np.random.default_rng(1).integers(0, 1 << 20, (shards, rows))
    keys[:, 7] = 1 << 19
    data = pa.table({"part": np.repeat(np.arange(shards), rows), "key": keys.ravel()})
    data = data.append_column("v", pa.FixedSizeListArray.from_arrays(np.ones(keys.size, "f4"), 1))
    uri = minio.new_uri()
    table = lakesift.create(uri, data, partition_by=["part"], storage=minio.storage)
    if is_indexed:
        table.create_index("key", "btree")
    lake.forget()
    table = lakesift.open(uri, storage=slow.storage)
    assert table.count(f"key = {1 << 19}") == (keys == 1 << 19).sum()
    assert round_trips(slow.take()) <= 9


def test_long_texts_are_read_by_the_page(minio, proxy):
    random = np.random.default_rng(1)
    texts = [random.bytes(10_000).hex() for _ in range(3000)]
    uri = minio.new_uri()
    table = lakesift.create(uri, lake.rows(range(3000), text=texts), storage=minio.storage)
    table.create_index("v")
    table = lakesift.open(uri, storage=proxy.storage)
    for query in QUERIES[:30]:
        found = table.search(query, select=["id", "text"])
        assert found["text"].to_pylist() == [texts[number] for number in ids(found)]
    stored = 30 * 10 * 10_000 / 1e6
    assert megabytes(r for r in proxy.take() if r.is_in("bucket-0/")) <= 2 * stored


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq", "ivf-rq"])
def test_shards_that_share_centroids_read_them_once(kind, minio, proxy, tmp_path):
    lists, shards = 256, 8
    table = lakesift.create(tmp_path, lake.rows(range(40_000)))
    options = {f"{kind}.nlist": lists, "global-index.row-count-per-shard": 40_000 // shards}
    table.create_index("v", kind, options=options)
    expected = table.search(QUERIES[0], nprobe=1)
    uri = minio.upload(tmp_path)
    lake.forget()
    assert lakesift.open(uri, storage=proxy.storage).search(QUERIES[0], nprobe=1) == expected

    centroid_bytes = lists * lake.DIMENSION * 4
    bounds_bytes = 2 * centroid_bytes if kind == "ivf-sq" else 0  # Each shard has its own.
    read = megabytes(request for request in proxy.take() if request.is_in(VECTOR_INDEX)) * 1e6
    assert read - shards * bounds_bytes < shards / 2 * centroid_bytes


@pytest.fixture(scope="module")
def upstream_index(peer, minio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse") / "db.db/t"
    lakesift.create(folder, lake.rows(range(ROWS))).create_index("price", "btree")
    options = {"ivf-flat.nlist": "256", "global-index.row-count-per-shard": str(ROWS // 2)}
    peer.ask(command="index", path=str(folder), column="v", kind="ivf-flat", options=options)
    return minio.upload(folder)


@pytest.mark.parametrize("rows", [10, 300, 1200, ROWS // 10, ROWS])
def test_a_query_reads_little_of_an_index_that_pypaimon_built(rows, upstream_index, minio, proxy):
    table = lakesift.open(upstream_index, storage=proxy.storage)
    found = table.search(QUERIES[0], where=f"price < {rows // 10}", select=["id"])
    assert lake.recall([ids(found)], QUERIES[:1], rows // 10 > PRICE) >= 0.9
    assert megabytes(proxy.take()) <= index_megabytes(minio, upstream_index) / 4


def test_few_queries_pass_a_quarter_of_pypaimons_lists(upstream_index, minio):
    """Every query comes from a cluster that the filter leaves out."""
    where, queries = "cluster >= 100", QUERIES[:50]
    answers, lists = [], []
    for query in queries:
        lake.forget()
        table = lakesift.open(upstream_index, storage=minio.storage)
        plan = table.explain(query, where=where, select=["id"], analyze=True).to_dict()
        lists.append(plan["analysis"]["lists_probed"])
        answers.append(ids(table.search(query, where=where, select=["id"])))
    assert lake.recall(answers, queries, CLUSTER >= 100) >= 0.95
    assert np.mean(np.array(lists) > 2 * 256 / 4) <= 0.1


@pytest.fixture
def own_copy(lake_folders, minio):
    return minio.upload(lake_folders["at once"][0])


def test_small_appends(own_copy, slow):
    ours, theirs = (lakesift.open(own_copy, storage=slow.storage) for _ in range(2))
    slow.take()
    for bound in (6, 4, 4):
        ours.append(lake.rows(range(10)))
        assert round_trips(slow.take()) <= bound
    theirs.append(lake.rows(range(10)))
    slow.take()
    lake.forget()
    ours.append(lake.rows(range(10)))
    assert round_trips(slow.take()) <= 6
    assert theirs.count() == ROWS + 50


def test_a_small_build_reads_little(own_copy, minio, proxy):
    lakesift.open(own_copy, storage=minio.storage).append(lake.rows(range(100)))
    lake.forget()
    table = lakesift.open(own_copy, storage=proxy.storage)
    table.create_index("v")
    assert megabytes(proxy.take()) <= 3  # Of a column of 30.
    assert table.explain(QUERIES[0]).to_dict()["rows"]["raw"] == 0


def test_a_new_snapshot_costs_what_changed(minio, slow):
    uri = minio.new_uri()
    writer = lakesift.create(uri, line([0]), storage=minio.storage)
    for number in range(1, 20):
        writer.append(line([number]))
    table = lakesift.open(uri, storage=slow.storage)
    assert ids(table.search([99, 0], 1)) == [19]
    writer.append(line([20]))
    slow.take()
    assert ids(table.search([99, 0], 1)) == [20]
    requests = slow.take()
    assert round_trips(requests) <= 6
    read = Counter(r.path.split("/")[3] for r in requests if r.is_in("manifest/", "bucket-0/"))
    assert read == {"manifest": 3, "bucket-0": 1}  # The two lists, and what they add.


class TestManifestPruning:
    COMMITS = 12

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, tmp_path_factory):
        """A commit for each partition; then one for two of them, and deletions."""
        folder = tmp_path_factory.mktemp("partitions") / "t"
        numbers = np.arange(24_000)
        table = lakesift.create(folder, lake.rows(numbers[:0]), partition_by=["part"])
        for part in range(cls.COMMITS):
            table.append(lake.rows(numbers[PART[numbers] == part]))
        table.create_index("v")
        table.append(lake.rows([24_002, 24_004]))
        table.delete("price < 1000")
        return folder

    @staticmethod
    def live():
        stored = (np.arange(ROWS) < 24_000) & (PART < TestManifestPruning.COMMITS)
        stored[[24_002, 24_004]] = True
        return stored & (PRICE >= 1000)

    @pytest.mark.parametrize(
        ("where", "passes", "manifests"),
        [
            ("part = 7", PART == 7, 1),
            ("part = 3 AND price < 9000", (PART == 3) & (PRICE < 9000), 2),
            ("part IN (2, 11) OR part < 1", np.isin(PART, [0, 2, 11]), 4),
            ("part = 7 OR price = 2000", (PART == 7) | (PRICE == 2000), COMMITS + 1),
            ("part IS NULL OR part = 7", PART == 7, COMMITS + 1),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_a_filter_reads_only_its_partitions(
        self, where, passes, manifests, folder, minio, proxy
    ):
        table = lakesift.open(minio.upload(folder), storage=proxy.storage)
        allowed = self.live() & passes
        for query in QUERIES[:3]:
            assert ids(table.search(query, where=where, exact=True)) == lake.nearest(query, allowed)
        assert table.count(where) == allowed.sum()
        assert sorted(ids(table.scan(where=where))) == np.flatnonzero(allowed).tolist()
        read = [r for r in proxy.take() if r.is_in("manifest/manifest-") and "list" not in r.path]
        assert len(read) == manifests
        assert table.count() == self.live().sum()

    def test_a_process_that_goes_on_sees_every_partition_and_commit(self, folder, tmp_path):
        shutil.copytree(folder, tmp_path / "t")
        table, live = lakesift.open(tmp_path / "t"), self.live()
        for part in range(self.COMMITS):
            answers = [ids(table.search(query, where=f"part = {part}")) for query in QUERIES[:20]]
            assert lake.recall(answers, QUERIES[:20], live & (part == PART)) >= 0.95
        lakesift.open(tmp_path / "t").append(lake.rows([24_007]))
        assert table.count("part = 7") == (live & (PART == 7)).sum() + 1

    def test_null_and_text_partitions(self, tmp_path):
        keys = ["b", None, "é", "a", "z"]
        table = None
        for number, key in enumerate(keys):
            row = line([number]).set_column(2, "tag", pa.array([key], pa.string()))
            if table is None:
                table = lakesift.create(tmp_path, row, partition_by=["tag"])
            else:
                table.append(row)
        cases = {"tag = 'a'": [3], "tag > 'y'": [2, 4], "tag IS NULL": [1], "tag LIKE 'b%'": [0]}
        for where, expected in cases.items():
            lake.forget()
            assert ids(lakesift.open(tmp_path).search([0, 0], where=where)) == expected


def test_the_first_searches_download_no_whole_index(lake_tables, minio, proxy):
    uri = lake_tables["at once"][0]
    table = lakesift.open(uri, storage=proxy.storage)
    answers = [ids(table.search(query, select=["id"])) for query in QUERIES]
    assert lake.recall(answers, QUERIES, EVERY_ROW) >= 0.95
    read = megabytes(request for request in proxy.take() if request.is_in(VECTOR_INDEX))
    assert read <= index_megabytes(minio, uri) / 10
