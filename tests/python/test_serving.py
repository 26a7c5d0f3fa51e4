"""A process that goes on serving: staleness, warming, shared loads, its cache and its counters."""

import datetime as dt
import pickle
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import lake
import lakesift
from lake import FILTERS, QUERIES
from s3_proxy import Exchange, Proxy, megabytes
from support import PLAIN, TABLES, ids, line, run_python

HOUR = dt.timedelta(hours=1)
THREADS = 16


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    if request.param == "local":
        return {"path": tmp_path / "t"}
    minio = request.getfixturevalue("minio")
    return {"path": minio.new_uri(), "storage": minio.storage}


def bytes_read(table, query=QUERIES[0], **options):
    return table.explain(query, analyze=True, **options).to_dict()["analysis"]["bytes_read"]


class TestMaxStaleness:
    def test_a_repeated_query_takes_no_request(self, lake_tables, proxy):
        table = lakesift.open(lake_tables["grown"][0], storage=proxy.storage, max_staleness=HOUR)
        first = table.search(QUERIES[0], where="price < 900")
        proxy.take()
        assert table.search(QUERIES[0], where="price < 900") == first
        assert table.snapshot_id > 1
        assert proxy.take() == []

    def test_others_commits_wait_but_its_own_do_not(self, place):
        other = lakesift.create(data=line([0]), **place)
        table = lakesift.open(**place, max_staleness=HOUR)
        copy = pickle.loads(pickle.dumps(table))
        assert table.count() == copy.count() == 1
        other.append(line([1]))
        assert table.count() == copy.count() == 1
        assert table.append(line([2])) == 3
        assert ids(table.search([0, 0])) == [0, 1, 2]
        other.append(line([3]))
        table.delete("id >= 2")
        assert ids(table.search([0, 0])) == ids(other.search([0, 0])) == [0, 1]
        table.set_options({"snapshot.time-retained": "9d"})
        assert table.info().to_dict()["options"]["snapshot.time-retained"] == "9d"

    def test_a_commit_is_seen_once_the_time_is_over(self, place):
        other = lakesift.create(data=line([0]), **place)
        table = lakesift.open(**place, max_staleness=dt.timedelta(milliseconds=50))
        assert table.count() == 1
        other.append(line([1]))
        time.sleep(0.05)
        assert table.count() == 2

    @pytest.mark.parametrize(
        "call",
        [
            lambda table: ids(table.search([0, 0])) == [5],
            lambda table: table.count("id = 5") == 1,
            lambda table: ids(table.scan()) == [5],
            lambda table: ids(table.pin().search([0, 0])) == [5],
            lambda table: ids(table.search([0, 0], where=table.prepare("id > 0"))) == [5],
            lambda table: table.explain([0, 0], analyze=True).to_dict()["rows"]["raw"] == 1,
            lambda table: table.check(queries=0).sound,
            lambda table: table.warm() is None,
        ],
        ids=["search", "count", "scan", "pin", "prepare", "explain", "check", "warm"],
    )
    def test_a_snapshot_whose_files_are_gone_is_left_early(self, call, tmp_path):
        lakesift.create(tmp_path / "t", line([0, 9]))
        table = lakesift.open(tmp_path / "t", max_staleness=HOUR)
        assert table.snapshot_id == 1
        shutil.rmtree(tmp_path / "t")
        lakesift.create(tmp_path / "t", line([5]))
        assert call(table)

    @pytest.mark.parametrize(
        ("value", "message"), [(-HOUR, "at least 0"), (5, "must be a timedelta, not int")]
    )
    def test_bad_values(self, value, message):
        with pytest.raises(lakesift.InvalidArgument, match=f"max_staleness.*{message}"):
            lakesift.open(PLAIN, max_staleness=value)


class TestSearchingWhileTheSnapshotIsChecked:
    """On S3 a search starts on the last known snapshot. That must never show."""

    def test_every_kind_of_change_is_seen_by_the_next_call(self, minio, tmp_path):
        uri = minio.new_uri()
        other = lakesift.create(uri, line([5]), storage=minio.storage)
        table = lakesift.open(uri, storage=minio.storage)
        assert ids(table.search([0, 0])) == [5]
        for commits in (1, 2, 3):
            for _ in range(commits):
                other.append(line([other.count() + 5]))
            assert ids(table.search([0, 0])) == list(range(5, 5 + other.count()))
        other.delete("id > 5")
        assert ids(table.scan()) == [5]
        for key in "abc":
            other.set_options({key: "1"})
        assert table.count() == 1
        assert table.info().to_dict()["options"]["c"] == "1"

        # A column that only the new table has fails the search that ran ahead.
        minio.files.delete_dir(uri.removeprefix("s3://"))
        lakesift.create(uri, line([7]).append_column("new", pa.array([1])), storage=minio.storage)
        assert ids(table.search([0, 0], where="new = 1")) == [7]
        minio.files.delete_dir(uri.removeprefix("s3://"))
        with pytest.raises(lakesift.NotFound):
            table.search([0, 0])

    @pytest.mark.parametrize("hint", [None, "1", "99", "x"])
    def test_a_wrong_hint_hides_no_snapshot(self, hint, minio):
        uri = minio.new_uri()
        other = lakesift.create(uri, line([0]), storage=minio.storage)
        known = lakesift.open(uri, storage=minio.storage)
        assert known.count() == 1
        for number in range(1, 5):
            other.append(line([number]))
        if hint is None:
            minio.files.delete_file(f"{uri}/snapshot/LATEST".removeprefix("s3://"))
        else:
            minio.put(f"{uri}/snapshot/LATEST", hint.encode())
        assert lakesift.open(uri, storage=minio.storage).count() == known.count() == 5

    def test_a_failed_check_is_an_error_though_the_search_has_an_answer(self, minio, proxy):
        storage = proxy.storage | {"s3.attempts.maximum": "1"}
        table = lakesift.create(minio.new_uri(), line([0]), storage=storage)
        table.search([0, 0])
        proxy.treat(lambda request: True, Exchange.refuse)
        with pytest.raises(lakesift.IoError, match="503"):
            table.search([0, 0])

    def test_an_append_outlives_the_snapshot_that_it_began_on(self, minio):
        uri = minio.new_uri()
        other = lakesift.create(uri, line([0]), storage=minio.storage)
        expiring = [name for name in minio.objects(uri) if "list" in name or "snapshot-1" in name]

        def slow_rows():
            other.append(line([1]))
            for name in expiring:
                minio.files.delete_file(f"{uri}/{name}".removeprefix("s3://"))
            lake.forget()
            yield from line([2]).to_batches()

        table = lakesift.open(uri, storage=minio.storage)
        table.append(pa.RecordBatchReader.from_batches(line([2]).schema, slow_rows()))
        assert sorted(ids(other.scan())) == [0, 1, 2]

    def test_an_append_that_is_overtaken_loses_nothing(self, minio, proxy):
        uri = minio.new_uri()
        other = lakesift.create(uri, line([0]), storage=minio.storage)
        table = lakesift.open(uri, storage=proxy.storage)

        def batches():
            other.append(line([1]))
            other.delete("id = 0")
            yield from line([2]).to_batches()

        table.append(pa.RecordBatchReader.from_batches(line([2]).schema, batches()))
        assert ids(other.scan()) == [1, 2]
        lists = [name for name in minio.objects(uri) if "manifest-list" in name]
        assert len(lists) == 2 * table.snapshot_id


class TestWarm:
    @pytest.mark.parametrize("shape", ["at once", "grown"])
    def test_no_search_reads_afterwards(self, shape, lake_tables, proxy):
        uri, live = lake_tables[shape]
        lake.forget()
        table = lakesift.open(uri, storage=proxy.storage, max_staleness=HOUR)
        table.warm()
        proxy.take()
        for where, passes in [*FILTERS.values(), ("cluster = 3", lake.CLUSTER == 3)]:
            for way in ({}, {"exact": True}, {"nprobe": 1000}):
                answers = [ids(table.search(q, where=where, **way)) for q in QUERIES[:10]]
                assert lake.recall(answers, QUERIES[:10], live & passes) >= 0.95
        assert proxy.take() == []

    def test_a_local_table(self, lake_folders):
        lake.forget()
        table = lakesift.open(lake_folders["at once"][0])
        table.warm()
        assert bytes_read(table) == bytes_read(table, where=FILTERS["tenth"][0]) == 0

    def test_one_column(self, lake_tables, proxy):
        lake.forget()
        table = lakesift.open(lake_tables["at once"][0], storage=proxy.storage)
        table.warm("price")
        assert not [request for request in proxy.take() if request.is_in("index/vector-")]
        assert table.count("price < 5") == 50
        assert megabytes(proxy.take()) == 0
        with pytest.raises(lakesift.InvalidArgument, match=r'"prise".*price'):
            table.warm("prise")

    def test_the_codes_come_first_when_there_is_little_room(
        self, lake_tables, proxy, configure, caplog
    ):
        configure(cache_bytes=16_000_000)
        table = lakesift.open(lake_tables["at once"][0], storage=proxy.storage)
        with caplog.at_level("INFO", "lakesift"):
            table.warm()
        assert "MB were not loaded" in caplog.text
        assert megabytes(proxy.take()) <= 16
        table.search(QUERIES[0])
        requests = proxy.take()
        assert [request for request in requests if request.is_in("index/vector-")]
        assert not [request for request in requests if request.is_in("index/lakesift-companion")]

    def test_an_index_without_companions_gets_its_codes(self, peer, tmp_path):
        folder = tmp_path / "db.db/t"
        table = lakesift.create(folder, lake.rows(range(20_000)))
        options = {"ivf-flat.nlist": "64"}
        peer.ask(command="index", path=str(folder), column="v", kind="ivf-flat", options=options)
        assert table.explain(QUERIES[0]).to_dict()["strategy"]["name"] == "doubling"
        table.warm()
        assert table.explain(QUERIES[0]).to_dict()["strategy"]["name"] == "calibrated"

    @pytest.mark.parametrize("folder", sorted(TABLES.glob("*/")), ids=lambda folder: folder.name)
    def test_it_changes_nothing_of_any_table(self, folder):
        table = lakesift.open(folder)
        before = table.scan(select=["id"]).read_all()
        lake.forget()
        table.warm()
        assert table.scan(select=["id"]).read_all() == before


def together(call):
    start = threading.Barrier(THREADS)

    def run(_):
        start.wait()
        return call()

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


@pytest.mark.parametrize("way", [{}, {"nprobe": 4}, {"exact": True}], ids=str)
@pytest.mark.parametrize("name", FILTERS)
def test_threads_that_start_together_share_each_load(name, way, lake_tables, minio):
    with Proxy(minio, delay=0.02) as proxy:

        def reads(run):
            lake.forget()
            table = lakesift.open(lake_tables["at once"][0], storage=proxy.storage)
            answers = run(lambda: table.search(QUERIES[0], where=FILTERS[name][0], **way))
            return answers, [r for r in proxy.take() if r.is_in("manifest/", "index/", "bucket-0/")]

        (expected,), alone = reads(lambda call: [call()])
        answers, shared = reads(together)
    assert answers == [expected] * THREADS
    assert set(Counter((r.path, r.headers["Range"]) for r in shared).values()) == {1}
    assert megabytes(shared) <= 1.25 * megabytes(alone)


def test_a_failed_load_fails_all_who_wait_and_is_not_kept(lake_tables, proxy):
    lake.forget()
    storage = proxy.storage | {"s3.attempts.maximum": "1"}
    table = lakesift.open(lake_tables["at once"][0], storage=storage)
    proxy.treat(lambda request: request.is_in("index/"), Exchange.refuse)

    def search():
        with pytest.raises(lakesift.IoError, match="503"):
            table.search(QUERIES[0])

    together(search)
    proxy.heal()
    assert lake.recall([ids(table.search(QUERIES[0]))], QUERIES[:1], lake.EVERY_ROW) >= 0.9


def test_scans_evict_no_metadata_and_no_head(lake_tables, proxy, configure):
    configure(cache_bytes=0)
    configure(cache_bytes=4_000_000)
    uri = lake_tables["at once"][0]
    table = lakesift.open(uri, storage=proxy.storage)
    table.search(QUERIES[0], where="price < 2000")
    for _ in range(3):
        table.search(QUERIES[1], exact=True)
        table.scan().read_all()
    assert megabytes(proxy.take()) > 20 * 4
    assert lakesift.stats()["cache_bytes"] <= 4_000_000
    lakesift.open(uri, storage=proxy.storage).search(QUERIES[0], where="price < 2000")
    requests = proxy.take()
    assert not [request for request in requests if request.is_in("manifest/")]
    starts = [r.headers["Range"] for r in requests if r.is_in("index/lakesift-companion")]
    assert starts and not [start for start in starts if start.startswith("bytes=0-")]


class TestSupersededSnapshots:
    COLUMNS = 50

    def row(self, number):
        values = {f"c{n}": [number] for n in range(self.COLUMNS)}
        return pa.table(values | {"id": [number], "v": [np.float32([number, 0])]})

    @pytest.mark.parametrize("searches", [False, True])
    def test_the_cache_grows_with_the_files_and_not_the_snapshots(self, searches, tmp_path):
        lake.forget()
        table = lakesift.create(tmp_path, self.row(0))
        used = []
        for number in range(1, 241):
            table.append(self.row(number))
            if searches:
                assert ids(table.search([number, 0], 1, where="c7 >= 0", select=["id"])) == [number]
            used.append(lakesift.stats()["cache_bytes"])
        # Four times as many commits would take sixteen times as much if each kept its own list.
        assert 2 * used[59] < used[239] < 6 * used[59]

    def test_a_pin_keeps_its_snapshot_only_while_it_lives(self, tmp_path):
        lake.forget()
        table = lakesift.create(tmp_path, self.row(0))
        pinned = table.pin()
        pinned.search([0, 0], where="c7 >= 0")
        table.append(self.row(1))
        assert (table.count(), ids(pinned.search([9, 0]))) == (2, [0])
        before = lakesift.stats()["cache_bytes"]
        del pinned
        assert lakesift.stats()["cache_bytes"] < before


def test_stats_count_what_the_proxy_saw(lake_tables, proxy, configure, tmp_path):
    def change(call):
        before = lakesift.stats()
        call()
        return {name: value - before[name] for name, value in lakesift.stats().items()}

    def search():
        lakesift.open(lake_tables["at once"][0], storage=proxy.storage).search(QUERIES[:3])

    configure(cache_dir=tmp_path)
    lake.forget()
    proxy.treat(lambda request: request.is_in("index/"), Exchange.refuse, times=1)
    cold, requests = change(search), proxy.take()
    assert (cold["queries"], cold["requests"], cold["retries"]) == (3, len(requests), 1)
    assert cold["bytes_downloaded"] == pytest.approx(1e6 * megabytes(requests), abs=3000)
    assert cold["cache_misses"] > 0 and cold["cache_bytes"] > 0
    assert cold["disk_cache_hits"] == 0 < cold["disk_cache_misses"]
    assert cold["disk_cache_bytes"] > 0.9 * cold["bytes_downloaded"]

    warm = change(search)
    assert warm["cache_hits"] > 10 * warm["cache_misses"]
    assert warm["disk_cache_hits"] == warm["disk_cache_misses"] == 0
    lake.forget()
    assert lakesift.stats()["cache_bytes"] == 0
    assert change(search)["disk_cache_hits"] > 0


@pytest.mark.parametrize("limit", [1024, 4096])
def test_many_sets_of_settings_share_the_descriptors(limit, minio):
    uri = minio.new_uri()
    lakesift.create(uri, line(range(200)), partition_by=["id"], storage=minio.storage)
    code = """
        import os, resource, sys
        import lakesift
        resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[2]),) * 2)
        tables = [lakesift.open(sys.argv[1], storage={"s3.region": f"r{n}"}) for n in range(5)]
        for table in tables:
            assert table.search([0, 0], 1)["id"].to_pylist() == [0]
        print(len(os.listdir("/proc/self/fd")))
    """
    with Proxy(minio, lake.DELAY) as slow:
        assert int(run_python(code, uri, str(limit), env=slow.env)) <= min(0.6 * limit, 900)
