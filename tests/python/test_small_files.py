"""Filters over many small data files, index shards and deletion vectors.

They are coalesced in the cache after a few uses, so each filter is repeated.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lakesift
from support import ids

ROWS = 72_000  # More than one window of row ids.
FILE_ROWS = 900
REPEATS = 6
INDEXES = {"key": "btree", "rank": "btree", "color": "bitmap"}

id_, u, n, s, p, key, rank, color = map(pc.field, ["id", *"unsp", *INDEXES])
FILTERS = {
    "u < 0.5": u < 0.5,
    "u < 0.0004": u < 0.0004,
    "u > 0.9": (u > 0.9) | u.is_nan(),
    "u IS NULL": u.is_null(),
    "n = 3": n == 3,
    "n < 5000": n < 5000,
    "u < 1": u < 1,
    "n > 5000 OR key >= 0": (n > 5000) | (key >= 0),
    "n IN (1, 5, 77, 900, 901, 4000)": n.isin([1, 5, 77, 900, 901, 4000]),
    "s = 'w42'": s == "w42",
    "s LIKE 'w1%7'": pc.match_like(s, "w1%7"),
    "s IS NULL OR n < 9": s.is_null() | (n < 9),
    "id BETWEEN 65000 AND 66000": (id_ >= 65000) & (id_ <= 66000),
    "p = 7": p == 7,
    "p < 40 AND u < 0.5": (p < 40) & (u < 0.5),
    "key = 3": key == 3,
    "key <> 3": key != 3,
    "key IS NULL": key.is_null(),
    "rank BETWEEN 0.1 AND 0.7": (rank >= 0.1) & (rank <= 0.7),
    "color IN ('w3', 'w11')": color.isin(["w3", "w11"]),
    "color LIKE '%1'": pc.ends_with(color, "1"),
    "color = 'w3' AND key < 2000 AND n > 99": (color == "w3") & (key < 2000) & (n > 99),
}


def make_rows(count):
    rng = np.random.default_rng(0)

    def with_nulls(values):
        return pa.array(values, mask=rng.random(count) < 0.02)

    def words(distinct):
        return with_nulls(np.char.add("w", rng.integers(distinct, size=count).astype(str)))

    return pa.table(
        {
            "id": np.arange(count),
            "u": with_nulls(np.where(rng.random(count) < 1e-4, np.nan, rng.random(count))),
            "n": rng.integers(5000, size=count),
            "s": words(300),
            "p": np.arange(count) // FILE_ROWS * 37 % 80,
            "key": with_nulls(rng.integers(5000, size=count)),
            "rank": rng.random(count),
            "color": words(20),
            "v": pa.FixedSizeListArray.from_arrays(rng.random(count * 2, np.float32), 2),
        }
    )


def index(table):
    for column, kind in INDEXES.items():
        table.create_index(column, kind)


def analysis(table, where):
    return table.explain([0, 0], where=where, analyze=True).to_dict()["analysis"]


def filter_bytes(table, where):
    return analysis(table, where)["stages"]["filter"]["bytes_read"]


def assert_filters_match(table, rows):
    for where, condition in FILTERS.items():
        expected = rows.filter(condition)["id"].to_pylist()
        assert [table.count(where) for _ in range(REPEATS)] == [len(expected)] * REPEATS, where
        assert sorted(ids(table.scan(where=where, select=["id"]))) == expected, where


@pytest.fixture(scope="module")
def rows():
    return make_rows(ROWS)


@pytest.fixture(scope="module", params=["appended", "partitioned"])
def table(request, rows, tmp_path_factory):
    """80 data files, and 20 or 80 shards of each index."""
    path = tmp_path_factory.mktemp("small") / "t"
    if request.param == "partitioned":
        table = lakesift.create(path, rows, partition_by=["p"])
    else:
        table = lakesift.create(path, rows[:0])
        for number, first in enumerate(range(0, ROWS, FILE_ROWS), 1):
            table.append(rows.slice(first, FILE_ROWS))
            if number % 4 == 0:
                index(table)
    index(table)
    return table


@pytest.fixture(autouse=True)
def _cold(configure):
    size = configure()["cache_bytes"]
    configure(cache_bytes=0)
    configure(cache_bytes=size)


@pytest.mark.parametrize("cache_bytes", [None, 6 << 20])
def test_filters_match_arrows(table, rows, cache_bytes, configure):
    configure(cache_bytes=cache_bytes)
    assert_filters_match(table, rows)


def test_every_snapshot_stays_right_while_the_table_changes(tmp_path):
    rows = make_rows(6000)
    table = lakesift.create(tmp_path / "t", rows[:0])
    live, history = rows[:0], []
    for number, first in enumerate(range(0, 6000, 200), 1):
        table.append(rows.slice(first, 200))
        index(table)
        live = pa.concat_tables([live, rows.slice(first, 200)])
        if number % 10 == 0:
            table.delete(f"n < {number * 10} AND id >= {first // 2}")
            live = live.filter((n >= number * 10) | (id_ < first // 2))
        if number % 5 == 0:
            assert_filters_match(table, live)
            history.append((table.pin(), live))
    for pinned, its_rows in history:
        assert_filters_match(pinned, its_rows)


@pytest.mark.parametrize("where", ["key = 4000", "rank < 0.4", "color = 'w3'", "color LIKE '%1'"])
def test_small_shards_come_to_be_searched_as_one(table, where):
    counts = [analysis(table, where) for _ in range(REPEATS)]
    assert counts[0]["scalar_index_files"] >= 20
    assert counts[-1]["scalar_index_files"] == 1
    assert counts[-1]["filter_rows_checked"] == 0


def test_pruned_files_are_never_read(table):
    half = filter_bytes(table, "p < 40 AND u < 0.5")
    assert [filter_bytes(table, "p < 40 AND u < 0.5") for _ in range(REPEATS)] == [0] * REPEATS
    assert filter_bytes(table, "u < 0.5") == pytest.approx(half, rel=0.1)


def test_merging_opens_no_shard_that_was_pruned(table):
    where = f"id < {ROWS // 2} AND rank < 0.5"
    assert filter_bytes(table, where) > 0
    assert [filter_bytes(table, where) for _ in range(2 * REPEATS)] == [0] * 2 * REPEATS
    assert analysis(table, where)["scalar_index_files"] == 1
    assert filter_bytes(table, "rank < 0.5") > 0


def test_an_append_is_all_that_is_read_again(rows, tmp_path):
    table = lakesift.create(tmp_path / "t", rows[:FILE_ROWS])
    table.count("u < 0.5")
    one_file = next(tmp_path.glob("t/bucket-0/*.parquet")).stat().st_size
    read = []
    for first in range(FILE_ROWS, 20 * FILE_ROWS, FILE_ROWS):
        table.append(rows.slice(first, FILE_ROWS))
        read.append(filter_bytes(table, "u < 0.5"))
        assert filter_bytes(table, "u < 0.5") == 0
    assert 0 < read[0] < one_file
    assert read == pytest.approx([read[0]] * len(read), rel=0.1)


def test_on_s3_only_the_files_that_may_pass_are_requested(rows, minio, proxy):
    uri = minio.new_uri()
    few = rows[: 12 * FILE_ROWS]
    lakesift.create(uri, few, partition_by=["p"], storage=minio.storage)
    table, kept = lakesift.open(uri, storage=proxy.storage), few.filter(p < 40)
    for _ in range(REPEATS):
        assert table.count("p < 40 AND u < 0.5") == kept.filter(u < 0.5).num_rows
    requested = [request.path for request in proxy.take() if request.path.endswith(".parquet")]
    assert len(requested) == len(kept["p"].unique()) < 12


def test_searches_soon_stop_meeting_small_files_for_the_first_time(tmp_path):
    numbers = np.arange(1500)
    vectors = np.random.default_rng(0).normal(size=(len(numbers), 4)).astype(np.float32)
    rows = pa.table({"id": numbers, "part": numbers, "v": list(vectors)})
    table = lakesift.create(tmp_path / "t", rows, partition_by=["part"]).pin()
    for vector in vectors[:80]:
        table.search(vector, select=["id"])
    later = table.explain(vectors[80:], select=["id"], analyze=True).to_dict()["analysis"]
    assert later["read_requests"] < 300  # Some 900 files have been in no result.
