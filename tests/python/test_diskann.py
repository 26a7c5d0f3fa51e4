"""Searching and changing tables that have a DiskANN index, against numpy."""

import numpy as np
import pytest

import diskann_files as files
import lake
import lakesift
from diskann_files import CODES, SPARSE_GRAPH
from ray_support import local_cluster, wait_for
from s3_proxy import Proxy, megabytes, round_trips
from support import EVERY, GUIDES, cli_rows, copy_table, ids

INDEXED, ROWS, DIMENSION = 36_000, 36_500, 32
QUICK = SPARSE_GRAPH | {"diskann.pq.train.max-points-per-centroid": 16}


def clustered(rng, count):
    centres = np.random.default_rng(1).normal(size=(60, DIMENSION))
    return centres[rng.integers(0, 60, count)] + 0.6 * rng.normal(size=(count, DIMENSION))


def of_many_lengths(rng, count):
    return clustered(rng, count) * rng.lognormal(sigma=0.8, size=(count, 1))


def near_duplicates(rng, count):
    """Groups of rows that the codes cannot tell apart."""
    distinct = clustered(np.random.default_rng(2), 80)
    return distinct[rng.integers(0, 80, count)] + 0.01 * rng.normal(size=(count, DIMENSION))


def with_zeros(rng, count):
    return clustered(rng, count) * (rng.random((count, 1)) > 0.1)


def recall(table, queries, distances, allowed, k=10, **options):
    """A row as near as the k-th counts, so that ties do not matter."""
    found = np.reshape(ids(table.search(queries, k, select=["id"], **options)), (len(queries), k))
    assert allowed[found].all() and all(len(set(row)) == k for row in found)
    kth = np.partition(distances[:, allowed], k - 1, axis=1)[:, k - 1 : k]
    return (np.take_along_axis(distances, found, axis=1) <= kth + 1e-9).mean()


def strategy(table, query, **options):
    return table.explain(query, **options).to_dict()["strategy"]["name"]


@pytest.mark.parametrize(
    ("draw", "metric", "options"),
    [
        (clustered, "l2", {"diskann.pq.bits": 4, "diskann.pq.m": 7}),
        (of_many_lengths, "l2", {}),
        (of_many_lengths, "inner_product", {}),
        (near_duplicates, "l2", {}),
        (with_zeros, "cosine", {}),
    ],
)
def test_recall_holds_before_and_after_codes_are_derived(peer, tmp_path, draw, metric, options):
    rng = np.random.default_rng(7)
    vectors, queries = np.float32(draw(rng, 20_000)), np.float32(draw(rng, 150))
    data = files.rows(vectors).append_column("side", [vectors[:, 0]])
    table = lakesift.open(files.indexed_table(peer, tmp_path, data, metric, QUICK | options)[0])
    exact, price = files.distances(metric, queries, vectors), data["price"].to_numpy()
    filters = {None: price >= 0, "price < 30": price < 30, "price = 7": price == 7}
    filters["side > 1"] = vectors[:, 0] > 1
    missed = []
    for name in ("every_list", "calibrated"):
        if name == "calibrated":
            table.warm()
        assert strategy(table, queries[0]) == name
        # With `nprobe` no codes are derived, and the search is that of a process's first query.
        way = {"nprobe": 1} if name == "every_list" else {}
        for where, allowed in filters.items():
            for k in (1, 10, 50):
                reached = recall(table, queries, exact, allowed, k, where=where, **way)
                missed += [(name, where, k, reached)] * bool(reached < 0.95)
    assert not missed


def test_a_small_index_misses_next_to_nothing():
    table = lakesift.open(GUIDES / "rust_diskann")
    queries = np.float32(np.random.default_rng(0).normal(size=(500, 16)))
    assert ids(table.search(queries)) == ids(table.search(queries, exact=True))
    assert table.explain(queries[0], analyze=True).to_dict()["analysis"]["rows_refined"] == 320


_rng = np.random.default_rng(11)
VECTORS, QUERIES = np.float32(clustered(_rng, ROWS)), np.float32(clustered(_rng, 40))
NUMBERS = np.arange(ROWS)
PRICES = NUMBERS * 37 % 100
MISSING = NUMBERS[::501]
LIVE = ~np.isin(NUMBERS, MISSING) & (PRICES != 13)
UPDATED = NUMBERS[3:INDEXED:900]
CURRENT = VECTORS.copy()
CURRENT[UPDATED] = QUERIES  # So each query's best row is one that the index has elsewhere.
EXACT = files.distances("l2", QUERIES, CURRENT)
FILTERS = {
    None: LIVE,
    "shop = 1": LIVE & (NUMBERS % 2 == 1),
    "price < 20": LIVE & (PRICES < 20),
    "price = 7": LIVE & (PRICES == 7),
}


@pytest.fixture(scope="module")
def shop(peer, tmp_path_factory):
    """Partitioned, in several shards, with NULL, deleted, updated and unindexed rows."""
    path = tmp_path_factory.mktemp("shop") / "db.db" / "t"
    data = files.rows(VECTORS, missing=MISSING)
    table = lakesift.create(path, data[:30_000], partition_by=["shop"])
    for first in range(30_000, INDEXED, 2000):
        table.append(data[first : first + 2000])
    assert len(files.add_index(peer, path, options=QUICK)) > 2
    table.append(data[INDEXED:])
    table.update(files.rows(CURRENT).take(UPDATED).select(["id", "v"]), key="id")
    table.delete("price = 13")
    lake.forget()
    return path


@pytest.fixture
def table(shop):
    lake.forget()
    return lakesift.open(shop)


def check_searches(table, **options):
    for where, allowed in FILTERS.items():
        assert recall(table, QUERIES, EXACT, allowed, where=where, **options) >= 0.95


def test_each_live_row_is_scored_once_by_its_code_or_its_vector(table):
    plan = table.explain(QUERIES[0], refine=1, analyze=True).to_dict()
    raw = (LIVE & ((NUMBERS >= INDEXED) | np.isin(NUMBERS, UPDATED))).sum()
    counted = plan["analysis"]
    assert (counted["index_rows_scored"], counted["raw_rows_scored"]) == (LIVE.sum() - raw, raw)
    assert counted["rows_refined"] == 10
    assert plan["strategy"]["name"] == "every_list" and "DiskANN" in plan["strategy"]["reason"]
    for where, allowed in FILTERS.items():
        found = table.search(QUERIES[0], EVERY, where=where, select=["id"])
        assert sorted(ids(found)) == NUMBERS[allowed].tolist()


def test_the_options_of_a_search(table):
    assert recall(table, QUERIES, EXACT, LIVE, exact=True) == 1
    exact = table.explain(QUERIES[0], exact=True, analyze=True).to_dict()["analysis"]
    assert (exact["index_rows_scored"], exact["raw_rows_scored"]) == (0, LIVE.sum())
    one, every = (table.search(QUERIES, nprobe=n, refine=3) for n in (1, EVERY))
    assert one == every
    assert recall(table, QUERIES, EXACT, LIVE, refine=1) < 0.9
    assert recall(table, QUERIES, EXACT, LIVE, recall=0.999) > 0.995
    found = table.search(QUERIES[1], select=["id", "_distance"])
    assert found["_distance"].to_numpy() == pytest.approx(EXACT[1, ids(found)], abs=1e-4)
    check_searches(table)
    prepared = table.prepare("price = 7")
    assert recall(table, QUERIES, EXACT, FILTERS["price = 7"], where=prepared) >= 0.95


def test_searches_have_codes_derived(table):
    assert strategy(table, QUERIES[0]) == "every_list"
    wait_for(lambda: table.search(QUERIES[:4]) and strategy(table, QUERIES[0]) == "calibrated")
    check_searches(table)


def test_the_command_and_sql_search_it(shop):
    expected = np.argsort(np.where(FILTERS["price < 20"], EXACT[0], np.inf))[:3].tolist()
    vector = str(QUERIES[0].tolist())
    found = cli_rows("search", shop, "--vector", vector, "-k", 3, "--where", "price < 20")
    assert [row["id"] for row in found] == expected
    connection = pytest.importorskip("lakesift_sql").connect(shop.parents[1])
    found = connection.sql(
        f"SELECT id FROM vector_search('db.t', 'v', '{vector}', 3) WHERE price < 20"
    )
    assert ids(found) == expected


def test_ray_workers_search_it(table):
    with local_cluster(2):
        executor = lakesift.RayExecutor(rows_per_task=9000)
        check_searches(table, executor=executor)
        fixed = {"nprobe": 1, "refine": 4, "where": "price < 50"}
        assert table.search(QUERIES, executor=executor, **fixed) == table.search(QUERIES, **fixed)


def test_on_s3_only_the_codes_are_read_in_two_round_trips(shop, minio):
    uri, contents = minio.upload(shop), [f.read_bytes() for f in shop.glob("**/vector-diskann-*")]
    needed = sum(sum(files.section(content, CODES)) for content in contents) / 1e6
    with Proxy(minio, lake.DELAY) as proxy:

        def of_index():
            return [request for request in proxy.take() if "vector-diskann-" in request.path]

        for first in (lambda table: table.search(QUERIES[0]), lambda table: table.warm()):
            lake.forget()
            table = lakesift.open(uri, storage=proxy.storage)
            first(table)
            requests = of_index()
            assert len(requests) <= 2 * len(contents)
            assert (
                max(round_trips([r for r in requests if r.path == one.path]) for one in requests)
                == 2
            )
            assert megabytes(requests) <= needed < sum(map(len, contents)) / 3e6
            assert recall(table, QUERIES, EXACT, FILTERS["price = 7"], where="price = 7") >= 0.95
            assert recall(table, QUERIES, EXACT, LIVE) >= 0.95
            assert not of_index()


@pytest.mark.parametrize("cache_bytes", [0, 200_000])
def test_a_cache_that_cannot_hold_the_codes_changes_no_answer(table, configure, cache_bytes):
    expected = table.search(QUERIES[:3], nprobe=1, where="price < 2")
    configure(cache_bytes=cache_bytes)
    assert table.search(QUERIES[:3], nprobe=1, where="price < 2") == expected


def test_index_adds_companions_which_outlast_changes(shop, tmp_path, peer):
    path = copy_table(shop, tmp_path / "db.db" / "t")
    table, shards = lakesift.open(path), set(path.glob("**/vector-*"))
    # With its default `l_search`, pypaimon's rows vary from one call to the next.
    search = {"command": "search", "path": str(path), "column": "v", "k": 5, "l_search": ROWS}
    before = peer.ask(query=QUERIES[0].tolist(), **search)
    with pytest.warns(UserWarning, match="diskann index .* gets companion files"):
        table.create_index("v")
    assert peer.ask(query=QUERIES[0].tolist(), **search) == before
    check_searches(table)

    table.upsert(files.rows(CURRENT).filter(LIVE & (PRICES == 7)), "id")
    with pytest.warns(UserWarning, match="diskann index"):
        table.compact()
    (index,) = table.info().to_dict()["indexes"]
    assert (index["kind"], index["companions"]["files"]) == ("diskann", 1)
    assert set(path.glob("**/vector-*")) == shards
    lake.forget()
    assert strategy(table, QUERIES[0]) == "calibrated"
    check_searches(table)
    check_searches(table, nprobe=1)
    assert table.check(queries=0).to_dict()["problems"] == []

    table.drop_index("v")
    assert strategy(table, QUERIES[0]) == "exact"
