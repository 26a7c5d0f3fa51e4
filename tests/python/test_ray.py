"""Searches and index builds on a real Ray instance with two CPUs."""

import os
import time

import numpy as np
import pytest

import lakesift
from documents import arrow, documents, rival_during, vector
from ray_support import (
    INDEXED,
    LIVE,
    PRICES,
    QUERIES,
    ROWS,
    SHARDS,
    VECTORS,
    brute_force,
    hooked,
    local_cluster,
    make_shop,
    rows,
)
from support import EVERY, TABLES, cases_of, ids, line
from test_cases import EXACT_MODES, NAMES, search
from text_indexes import JIEBA, SHARD_ROWS, notes, text_files, with_text

ray = pytest.importorskip("ray")
QUERY = QUERIES[0]
CHEAP = PRICES < 300


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_cluster(2) as running:
        yield running


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return make_shop(tmp_path_factory.mktemp("shop") / "t", "ivf-flat")


def split(**options):
    return lakesift.RayExecutor(rows_per_task=1100, **options)


def analyse(table, query=QUERY, **options):
    return table.explain(query, select=["id"], analyze=True, **options).to_dict()["executor"]


def of_kind(report, kind):
    return [task for task in report["tasks"] if task["kind"] == kind]


@pytest.mark.parametrize("name", NAMES)
def test_cases_of_pypaimon_tables(name):
    for number, case in enumerate(cases_of(name)):
        stored = lakesift.open(TABLES / name, snapshot=case["snapshot"], tag=case["tag"]).count()
        executor = lakesift.RayExecutor(
            rows_per_task=stored // 2 + 1, share_indexes=number % 2 == 0
        )
        for mode in EXACT_MODES.values():
            found = search(name, case, select=["id"], executor=executor, **mode)
            assert ids(found) == case["ids"], (case["where"], mode)
            assert found["_score"].to_pylist() == pytest.approx(case["scores"], rel=1e-4, abs=1e-5)
        found = ids(search(name, case, executor=executor))
        allowed = set(ids(search(name, case, EVERY, select=["id"], use_indexes=False)))
        assert len(found) == len(set(found) & allowed) == len(case["ids"])


def test_workers_filter_inside_their_own_ranges_and_the_driver_reads_nothing(shop):
    shop.search(QUERY, select=["id"], executor=split())
    report = analyse(shop, where="name LIKE '%7%'", executor=split())
    tasks = of_kind(report, "search")
    assert len(tasks) == 4
    assert [task["rows"][0] for task in tasks[1:]] == [task["rows"][1] for task in tasks[:-1]]
    assert (tasks[0]["rows"][0], tasks[-1]["rows"][1]) == (0, ROWS)
    for task in tasks:
        begin, end = task["rows"]
        assert task["pid"] != os.getpid()
        assert task["filter_rows_checked"] == LIVE[begin:end].sum()
        assert set(task["columns"]) == ({"name", "v"} if end > INDEXED else {"name"})
    driver = report["driver"]
    assert driver["pid"] == os.getpid()
    assert driver["columns"] == ["id"]
    assert driver["filter_evaluations"] == driver["scalar_index_files"] == 0


def test_driver_needs_no_deletion_vector_scalar_index_or_data_file(tmp_path, configure):
    make_shop(tmp_path / "t", "ivf-flat")
    configure(cache_bytes=0)
    hidden = [*tmp_path.glob("t/index/[!v]*"), *tmp_path.glob("t/bucket-0/*")]
    assert len(hidden) >= 6

    def with_the_files(serve):
        for file in hidden:
            file.with_suffix(".away").rename(file)
        try:
            return serve()
        finally:
            for file in hidden:
                file.rename(file.with_suffix(".away"))

    for file in hidden:
        file.rename(file.with_suffix(".away"))
    executor = hooked(with_the_files, concurrency=1, rows_per_task=1100, share_indexes=True)
    found = lakesift.open(tmp_path / "t").search(
        QUERY, where="price < 300", select=["_ROW_ID"], exact=True, executor=executor
    )
    assert found["_ROW_ID"].to_pylist() == brute_force(QUERY, 10, CHEAP)


def test_each_task_reads_only_the_deletions_of_its_own_range(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(100)), partition_by=["tag"])
    table.create_index("v")
    table.delete("id < 2")
    deletions = [*tmp_path.glob("t/index/[!v]*")]
    assert len(deletions) == 2

    def with_only_the_file_it_misses(serve):
        file = next(file for file in deletions if file.name in str(serve()))
        (tmp_path / file.name).rename(file)
        answer = serve()
        file.rename(tmp_path / f"used-{file.name}")
        return answer

    for file in deletions:
        file.rename(tmp_path / file.name)
    executor = hooked(with_only_the_file_it_misses, concurrency=1, rows_per_task=50)
    assert ids(table.search([0, 0], 2, executor=executor)) == [2, 3]
    assert len([*tmp_path.glob("used-*")]) == 2


def test_index_that_tasks_share_in_part_is_evaluated_once_on_a_worker(shop):
    options = {"where": "price < 300", "exact": True, "executor": split(share_indexes=True)}
    assert ids(shop.search(QUERY, 50, **options)) == brute_force(QUERY, 50, CHEAP)
    report = analyse(shop, **options)
    shards = [[0, 1500], [1500, 3000], [3000, 4000]]
    ranges = [task["rows"] for task in of_kind(report, "search")]
    straddling = [s for s in shards if sum(b < s[1] and s[0] < e for b, e in ranges) > 1]
    lookups = of_kind(report, "lookup")
    assert len(straddling) >= 2
    assert [task["rows"] for task in lookups] == straddling
    assert all(task["scalar_index_files"] == 1 and task["pid"] != os.getpid() for task in lookups)
    assert sum(task["scalar_index_files"] for task in report["tasks"]) <= len(shards)
    assert report["driver"]["scalar_index_files"] == 0
    assert "evaluated once and shared" in str(shop.explain(QUERY, **options))


def test_cheap_index_is_evaluated_in_place_and_explain_says_so(shop):
    options = {"where": "price = 7", "executor": lakesift.RayExecutor(rows_per_task=600)}
    report = analyse(shop, **options)
    assert report["scalar_indexes"] and not any(i["shared"] for i in report["scalar_indexes"])
    assert not of_kind(report, "lookup")
    assert "in place, because that is cheaper than the extra hop" in str(
        shop.explain(QUERY, **options)
    )


def test_costly_index_that_many_tasks_need_is_shared_by_default(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(200_000)))
    table.create_index("id", "btree", options={"global-index.row-count-per-shard": 200_000})
    where = f"id IN ({', '.join(map(str, range(0, 200_000, 40)))})"
    report = analyse(table, np.zeros((1280, 2)), where=where, executor=lakesift.RayExecutor(20))
    assert [index["shared"] for index in report["scalar_indexes"]] == [True]
    assert len(of_kind(report, "lookup")) == 1
    assert sum(task["scalar_index_files"] for task in report["tasks"]) == 1


def test_commits_after_planning_change_nothing(tmp_path):
    path = tmp_path / "t"
    table = make_shop(path, "ivf-flat")

    def after_a_delete(serve):
        if lakesift.open(path).count("price < 300"):
            lakesift.open(path).delete("price < 300")
        return serve()

    executor = hooked(after_a_delete, concurrency=1, rows_per_task=1100)
    found = table.search(QUERY, where="price < 300", exact=True, executor=executor)
    assert ids(found) == brute_force(QUERY, 10, CHEAP)
    assert table.search(QUERY, where="price < 300", executor=split()).num_rows == 0


def test_search_finishes_when_every_task_asks_for_all_cpus(shop):
    executor = split(concurrency=8, remote_args={"num_cpus": 2}, share_indexes=True)
    found = shop.search(QUERY, where="price < 300", exact=True, executor=executor)
    assert ids(found) == brute_force(QUERY, 10, CHEAP)
    assert {task["threads"] for task in analyse(shop, executor=executor)["tasks"]} == {2}
    assert {task["threads"] for task in analyse(shop, executor=split())["tasks"]} == {1}


@pytest.mark.parametrize("kinds", [["ivf-flat"], ["ivf-sq"], ["ivf-rq"], ["ivf-rq", "ivf-flat"]])
def test_fixed_probes_and_refine_come_out_as_they_do_locally(kinds, tmp_path):
    table = make_shop(tmp_path / "t", *kinds)
    queries = np.vstack([VECTORS[5], QUERIES[:5]])
    for options in (
        {"nprobe": 1, "refine": 0},
        {"nprobe": 2, "refine": 1},
        {"nprobe": 2, "refine": 3, "min_score": 0.2},
        {"nprobe": 1, "refine": 2, "where": "price < 60"},
        {"nprobe": 1, "refine": 2, "where": "price < 9", "indexed_only": True},
        {"nprobe": 1, "refine": 2, "row_ids": [4, 900, 3000, 4100]},
        {"exact": True, "metric": "cosine", "select": ["_distance", "name", "_ROW_ID"]},
    ):
        assert table.search(queries, executor=split(), **options) == table.search(
            queries, **options
        ), options
    tied = table.search(VECTORS[5], 5, nprobe=EVERY, refine=100, executor=split())
    assert ids(tied) == [5, 701, 2100, 3900, 4200]


def test_refine_is_global_and_runs_on_a_worker(tmp_path):
    table = make_shop(tmp_path / "t", "ivf-sq")
    report = analyse(table, nprobe=4, refine=3, executor=split())
    assert [task["rows_refined"] for task in of_kind(report, "refine")] == [30]
    assert sum(task["rows_refined"] for task in [*report["tasks"], report["driver"]]) == 30


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-rq"])
def test_default_recall_is_met(kind, tmp_path):
    table = make_shop(tmp_path / "t", kind)
    found = table.search(QUERIES, where="price >= 300", select=["id"], executor=split())
    found = np.reshape(ids(found), (-1, 10))
    hits = [len({*f} & {*brute_force(q, 10, ~CHEAP)}) for q, f in zip(QUERIES, found, strict=True)]
    assert np.mean(hits) >= 9.5


def test_batch_is_divided_by_queries_and_each_task_filters_once(shop):
    options = {"where": "name LIKE '%7%'", "exact": True}
    executor = lakesift.RayExecutor()
    assert shop.search(QUERIES, 50, executor=executor, **options) == shop.search(
        QUERIES, 50, **options
    )
    report = analyse(shop, QUERIES, k=50, executor=executor, **options)
    assert [task["filter_evaluations"] for task in of_kind(report, "search")] == [1, 1]
    assert [task["columns"] for task in of_kind(report, "fetch")] == [["id"], ["id"]]
    assert report["driver"]["columns"] == []


def test_small_shards_are_grouped_and_workers_keep_their_caches(shop):
    executor = lakesift.RayExecutor()
    assert [part["shards"] for part in analyse(shop, executor=executor)["parts"]] == [8]
    seen = set()
    for _ in range(10):
        (task,) = analyse(shop, where="name LIKE '%7%'", exact=True, executor=executor)["tasks"]
        assert task["pid"] not in seen or task["bytes_read"] == 0
        seen.add(task["pid"])
    assert len(seen) < 10


def test_work_in_flight_is_bounded(shop, tmp_path):
    def alone(serve):
        (tmp_path / "busy").touch(exist_ok=False)
        time.sleep(0.05)
        (tmp_path / "busy").unlink()
        return serve()

    found = shop.search(QUERY, exact=True, executor=hooked(alone, concurrency=1, rows_per_task=500))
    assert ids(found) == brute_force(QUERY, 10)


def test_filter_prepared_for_ray_stays_on_the_workers(shop):
    executor = split(share_indexes=True)
    cheap = shop.prepare("price < ?", params=[300], executor=executor)
    assert cheap.count() == (LIVE & CHEAP).sum()
    assert ids(shop.search(QUERY, where=cheap, exact=True, executor=executor)) == brute_force(
        QUERY, 10, CHEAP
    )
    seen = set()
    for _ in range(5):
        report = analyse(shop, where=cheap, executor=executor)
        assert report["driver"]["filter_evaluations"] == 0
        for task in report["tasks"]:
            assert (task["pid"], *task["rows"]) not in seen or task["filter_evaluations"] == 0
            seen.add((task["pid"], *task["rows"]))
    assert len(seen) < 20


def test_filters_combine_across_local_and_ray_calls(shop):
    keep = CHEAP & (np.arange(ROWS) % 2 == 0)
    for first, second in [(None, split()), (split(), None), (split(), split())]:
        cheap = shop.prepare("price < 300", executor=first)
        both = shop.prepare(cheap, row_ids=range(0, ROWS, 2), executor=second)
        assert both.count() == shop.count(both) == (LIVE & keep).sum()
        for executor in (None, split()):
            found = shop.search(QUERY, where=both, exact=True, executor=executor)
            assert ids(found) == brute_force(QUERY, 10, keep)


def test_explain_counts_the_same_rows_as_locally(shop):
    for analyze in (False, True):
        local, remote = (
            shop.explain(QUERY, where="price < 300", analyze=analyze, executor=executor).to_dict()
            for executor in (None, split())
        )
        for key in ("snapshot_id", "metric", "rows", "shards"):
            assert remote[key] == local[key]
    assert remote["analysis"]["rows_allowed"] == (LIVE & CHEAP).sum()


def test_empty_tables_and_batches(shop, tmp_path):
    empty = lakesift.create(tmp_path / "t", rows(0, 0))
    assert empty.search(QUERY, executor=split()) == empty.search(QUERY)
    none = np.empty((0, 8), np.float32)
    assert shop.search(none, nprobe=1, executor=split()) == shop.search(none)


def test_index_built_on_ray_is_one_commit_and_equals_a_local_one(tmp_path):
    local, remote = (lakesift.create(tmp_path / name, rows(0, INDEXED)) for name in "ab")
    for column, kind in [("v", "ivf-sq"), ("price", "btree"), ("name", "bitmap")]:
        before = remote.snapshot_id
        local.create_index(column, kind, options=SHARDS)
        assert remote.create_index(column, kind, options=SHARDS, executor=split()) == before + 1
        assert remote.create_index(column, kind, options=SHARDS, executor=split()) == before + 1
    files = [sorted(file.read_bytes() for file in tmp_path.glob(f"{n}/index/*")) for n in "ab"]
    assert len(files[1]) == 24
    assert files[0] == files[1]
    options = {"where": "price < 300 OR name = 'item 9'", "nprobe": 2, "refine": 2}
    assert remote.search(QUERIES, **options) == local.search(QUERIES, **options)


def test_workers_build_companion_files_and_search_their_parts_by_them(tmp_path):
    table = lakesift.create(tmp_path / "t", rows(0, INDEXED))
    before, shards = table.snapshot_id, {"global-index.row-count-per-shard": 40}
    assert table.create_index("v", options=shards, executor=split()) == before + 1
    assert table.info().to_dict()["indexes"][0]["companions"]["files"] == 1
    assert table.check(queries=0).sound
    options = {"where": "price < 900", "executor": lakesift.RayExecutor(rows_per_task=INDEXED // 2)}
    assert analyse(table, **options)["tasks"][0]["rows"] != [0, INDEXED]
    assert (
        table.explain(QUERY, analyze=True, **options).to_dict()["strategy"]["name"] == "calibrated"
    )
    allowed = np.flatnonzero(PRICES[:INDEXED] < 900)
    hits = 0
    for query in QUERIES[:20]:
        best = allowed[np.argsort(np.square(VECTORS[allowed] - query).sum(axis=1))[:10]]
        hits += np.isin(ids(table.search(query, **options)), best).sum()
    assert hits >= 190


def test_table_and_filter_work_inside_ray_tasks(shop):
    @ray.remote
    def nearest(table, where):
        return table.search(QUERY, where=where, exact=True)["id"].to_pylist()

    for executor in (None, split()):
        cheap = shop.prepare("price < 300", executor=executor)
        assert ray.get(nearest.remote(shop, cheap)) == brute_force(QUERY, 10, CHEAP)


def test_table_and_filter_work_inside_map_batches(shop):
    pytest.importorskip("ray.data", exc_type=ImportError)
    cheap = shop.prepare("price < 300")

    def nearest(batch):
        found = shop.search(np.stack(batch["data"]), 1, where=cheap, exact=True)
        return {"id": found["id"].to_numpy()}

    found = ray.data.from_numpy(QUERIES[:20]).map_batches(nearest).take_all()
    assert sorted(row["id"] for row in found) == sorted(
        brute_force(query, 1, CHEAP)[0] for query in QUERIES[:20]
    )


def test_a_table_that_was_upserted_updated_and_compacted(tmp_path):
    given = documents(range(6000))
    table = lakesift.create(tmp_path / "t", arrow(given))
    table.create_index("v")
    table.create_index("price", "btree")
    table.delete("id < 1000")
    with rival_during("indexing", lambda: table.upsert(arrow(given[-10:]), "id")):
        table.compact()
    table.update({"v": vector(1, 1), "price": 777}, where="id = 3000")
    queries = [vector(1, 1), vector(1000), vector(4321), vector(5999)]
    assert ids(table.search(queries, 1, executor=split())) == [3000, 1000, 4321, 5999]
    assert ids(table.search(vector(3000), where="price = 777", executor=split())) == [3000]
    assert 3000 not in ids(table.search(vector(3000), 2, executor=split()))


def test_workers_build_a_full_text_index(tmp_path):
    table = lakesift.create(tmp_path / "t", notes(range(300)))
    executor = lakesift.RayExecutor(rows_per_task=100)
    table.create_index("body", "full-text", options=JIEBA | {SHARD_ROWS: 100}, executor=executor)
    table.append(notes(range(300, 400)))
    table.create_index("body", "full-text", executor=executor)
    files = text_files(table, tmp_path / "t")
    assert [file.find("note") for file in files] == [with_text(range(100))] * 4
    assert {file.tokenizer["tokenizer"] for file in files} == {"jieba"}
    assert table.check().to_dict()["problems"] == []
