"""Companion files: when builds make, merge and remove them, and what searches do without."""

import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from interop import SharedTable
from support import contents, ids, run_python

DIMENSION = 64
_random = np.random.default_rng(3)
_centres = _random.normal(size=(60, DIMENSION))
VECTORS = (
    _centres[_random.integers(60, size=24_000)] + 0.5 * _random.normal(size=(24_000, DIMENSION))
).astype(np.float32)
QUERIES = VECTORS[:60] + np.float32(0.05)
TINY_SHARDS = {"global-index.row-count-per-shard": 3}


def rows(begin, end):
    numbers = np.arange(begin, end)
    vectors = pa.FixedSizeListArray.from_arrays(VECTORS[numbers].ravel(), DIMENSION)
    return pa.table({"id": numbers, "part": numbers % 5, "v": vectors})


def companions(table):
    [index] = table.info().to_dict()["indexes"]
    return index["companions"]


def strategy(table, query=QUERIES[0], **options):
    return table.explain(query, 3, **options).to_dict()["strategy"]["name"]


def assert_right(table, allowed, **options):
    """The rows pass, the scores are exact, and the recall is met."""
    allowed = np.asarray(allowed)
    found = table.search(QUERIES, 10, select=["id"], **options)
    numbers = np.reshape(ids(found), (-1, 10))
    assert np.isin(numbers, allowed).all()
    hits = 0
    for query, row, scores in zip(
        QUERIES.astype(np.float64), numbers, found["_score"].to_numpy().reshape(-1, 10), strict=True
    ):
        assert scores == pytest.approx(1 / (1 + np.square(VECTORS[row] - query).sum(1)), rel=1e-5)
        best = allowed[np.argsort(np.square(VECTORS[allowed] - query).sum(1))[:10]]
        hits += np.isin(row, best).sum()
    assert hits >= 0.95 * numbers.size


def rows_scored(table):
    return table.explain(QUERIES, analyze=True).to_dict()["analysis"]["index_rows_scored"]


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    if request.param == "local":
        return lambda name: {"path": tmp_path / name}
    minio = request.getfixturevalue("minio")
    return lambda name: {"path": minio.new_uri(), "storage": minio.storage}


def create(place, data, **arguments):
    return lakesift.create(place.pop("path"), data, **place, **arguments)


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq"])
def test_a_table_that_grew_in_partitions_scores_about_as_few_rows(place, kind):
    at_once = create(place("once"), rows(0, 12_000))
    at_once.create_index("v", kind)
    grown = create(place("grown"), rows(0, 400), partition_by=["part"])
    for begin in range(400, 12_000, 400):
        grown.create_index("v", kind)
        grown.append(rows(begin, begin + 400))
    grown.create_index("v", kind)
    assert companions(at_once)["files"] == 1
    assert 1 <= companions(grown)["files"] <= 4
    assert strategy(grown) == "calibrated"
    assert rows_scored(grown) < 3 * rows_scored(at_once)

    grown.delete("id < 30")
    grown.append(rows(12_000, 12_100))
    assert_right(grown, range(30, 12_100))
    assert_right(grown, range(30, 12_100, 5), where="part = 0")
    assert_right(grown, range(30, 7000), where="id < 7000")
    assert grown.check(queries=0).sound


def test_new_rows_unlike_the_old_get_centroids_of_their_own(tmp_path):
    table = lakesift.create(tmp_path / "t", rows(0, 16_000))
    table.create_index("v")
    moved = -3 * VECTORS[16_000:23_000]
    table.append(
        rows(16_000, 23_000).set_column(
            2, "v", pa.FixedSizeListArray.from_arrays(moved.ravel(), DIMENSION)
        )
    )
    table.create_index("v")
    assert companions(table)["files"] == 2
    assert ids(table.search(moved[:100], 1)) == list(range(16_000, 16_100))
    analysis = table.explain(moved[:100], analyze=True).to_dict()["analysis"]
    assert analysis["index_rows_scored"] < 100 * len(moved) / 10


def test_a_small_build_reads_and_writes_only_its_rows(minio, proxy, configure):
    table = lakesift.create(minio.new_uri(), rows(0, 20_000), storage=proxy.storage)
    table.create_index("v")
    before = companions(table)
    table.append(rows(20_000, 20_100))
    capacity = configure()["cache_bytes"]
    configure(cache_bytes=0)
    configure(cache_bytes=capacity)
    proxy.take()
    table.create_index("v")
    read = sum(seen.received for seen in proxy.take() if seen.is_in("index/"))
    assert read < VECTORS[:20_000].nbytes / 5  # The old files' heads, and a sample of their rows.
    assert companions(table)["files"] == 2
    assert companions(table)["bytes"] - before["bytes"] < before["bytes"] / 50
    assert table.create_index("v") == table.snapshot_id


def test_searches_on_s3_end_up_needing_no_request(minio, proxy):
    table = lakesift.create(minio.new_uri(), rows(0, 20_000), storage=proxy.storage)
    table.create_index("v")
    table = table.pin()
    deadline = time.monotonic() + 60
    rng = np.random.default_rng(0)
    while proxy.take():
        assert time.monotonic() < deadline
        table.search(rng.normal(size=(20, DIMENSION)), select=["_ROW_ID"])
    assert_right(table, range(20_000))


def test_dropping_an_index_or_replacing_its_kind_takes_its_companions(tmp_path):
    table = lakesift.create(tmp_path / "t", rows(0, 6000))
    table.create_index("v")
    table.create_index("id")
    with pytest.warns(UserWarning, match="replaces"):
        table.create_index("v", "ivf-rq")
    assert table.check(queries=0).to_dict()["files"]["index"] == 3
    assert_right(table, range(6000))
    table.drop_index("v")
    assert table.check(queries=0).to_dict()["files"]["index"] == 1


def test_each_vector_column_has_its_own(tmp_path):
    data = rows(0, 6000).append_column("w", rows(6000, 12_000)["v"])
    table = lakesift.create(tmp_path / "t", data)
    table.create_index("v")
    table.create_index("w")
    table.drop_index("w")
    assert strategy(table, column="v") == "calibrated"
    assert_right(table, range(6000), column="v")


def garble_model(file):
    content = bytearray(file.read_bytes())
    content[1000] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("harm", [Path.unlink, garble_model])
@pytest.mark.parametrize("end", [6000, 6500])
def test_a_lost_companion_is_named_and_a_build_replaces_it(harm, end, tmp_path, configure):
    configure(cache_bytes=0)
    table = lakesift.create(tmp_path / "t", rows(0, 6000))
    table.create_index("v")
    [file] = tmp_path.glob("t/index/lakesift-*")
    harm(file)
    with pytest.raises(lakesift.Corrupt, match=file.name):
        table.search(QUERIES[0])
    assert ids(table.search(VECTORS[7], 1, exact=True)) == [7]
    if end > 6000:
        table.append(rows(6000, end))
    table.create_index("v")
    assert_right(table, range(end))
    assert table.check(queries=0).sound


@pytest.mark.parametrize("refine", [None, 4])
def test_vectors_too_large_for_codes_do_not_crowd_out_the_candidates(refine, tmp_path):
    vectors = VECTORS[:8000].copy()
    vectors[100:400] *= 1e9
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION)
    table = lakesift.create(tmp_path / "t", pa.table({"id": range(8000), "v": column}))
    table.create_index("v", "ivf-rq")
    assert_right(table, [*range(100), *range(400, 8000)], refine=refine)


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-pq"])
def test_a_build_adds_them_to_pypaimons_index_and_leaves_its_files(peer, kind, tmp_path):
    path = tmp_path / "db.db/t"
    table = lakesift.create(path, rows(0, 12_000))
    options = {f"{kind}.nlist": "64", "global-index.row-count-per-shard": "6000"}
    peer.ask(command="index", path=str(path), branch=None, column="v", kind=kind, options=options)
    theirs, before = contents(path / "index"), table.snapshot_id
    assert strategy(table) == "doubling"
    assert table.create_index("v") == before + 1
    assert table.create_index("v") == before + 1
    assert theirs.items() < contents(path / "index").items()
    assert companions(table)["files"] == 1
    assert strategy(table) == "calibrated"
    assert_right(table, range(12_000))


@pytest.mark.parametrize("partition_by", [[], ["shop"]])
def test_pypaimon_keeps_them_and_what_it_rewrites_is_set_aside(peer, partition_by, tmp_path):
    table = SharedTable(peer, tmp_path, ["shop"])
    table.create(
        150, partition_by=partition_by, options={"global-index.column-update-action": "IGNORE"}
    )
    table.open().create_index("v", options=TINY_SHARDS)

    def check():
        for query in (table.vector() for _ in range(10)):
            found = table.open().search(query, 3, recall=0.999)
            assert ids(found) == list(table.nearest(query, 3, None))
        table.check_rows()

    query = table.vector()
    assert table.peer_search(query, 3, 100).keys() == table.nearest(query, 3, None).keys()
    table.peer_append(10)
    table.peer_delete(10)
    assert strategy(table.open(), query) == "calibrated"
    check()
    table.peer_update("v", 40)
    check()
    table.open().create_index("v", options=TINY_SHARDS)
    assert strategy(table.open(), query) == "calibrated"
    check()


@pytest.fixture
def uncoded(tmp_path):
    """Vectors so short that a build stores no codes for them."""
    vectors = pa.FixedSizeListArray.from_arrays(VECTORS[:, :8].ravel(), 8)
    table = lakesift.create(tmp_path / "t", pa.table({"id": range(len(VECTORS)), "v": vectors}))
    table.create_index("v")
    assert companions(table)["files"] == 0
    return tmp_path / "t"


def test_no_search_waits_for_codes_to_be_derived(uncoded):
    table, queries = lakesift.open(uncoded), QUERIES[:, :8]
    assert table.explain(queries, analyze=True).to_dict()["strategy"]["name"] == "doubling"
    deadline = time.monotonic() + 60
    while strategy(table, queries[0]) != "calibrated":
        assert time.monotonic() < deadline
        table.search(queries)
    assert ids(table.search(VECTORS[:50, :8], 1)) == list(range(50))


def test_a_process_may_fork_or_exit_while_codes_are_derived(uncoded):
    script = """
        import os, sys, lakesift
        table, queries = lakesift.open(sys.argv[1]), [[0.5] * 8] * 20
        table.search(queries)
        if os.fork() == 0:
            while table.explain(queries).to_dict()["strategy"]["name"] != "calibrated":
                table.search(queries)
            print("derived")
        else:
            print(os.wait()[1])
            lakesift.configure(cache_bytes=0)
            lakesift.configure(cache_bytes=1 << 30)
            table.search(queries)
    """
    assert run_python(script, uncoded).split() == ["derived", "0"]
