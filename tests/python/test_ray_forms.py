"""A filter for each query, groups, ranges, pages and searches by a row, on Ray."""

import datetime
import pickle
import time

import pyarrow as pa
import pytest

import articles
import lakesift
import search_forms as forms
from ray_support import local_cluster
from search_forms import DOC, ID, LANG, PRICE, QUERIES, TENANT, by_query, grouped, ranked, recall
from support import ids, line

pytest.importorskip("ray")
COUNT = 20
TENANTS = TENANT[:COUNT].tolist()
NEAREST = [ranked(q, tenant == TENANT)[0] for q, tenant in zip(QUERIES, TENANTS, strict=False)]
OWN = {
    "where": "price >= ? AND tenant = ? AND id <> ?",
    "params": [100],
    "query_params": [(f"tenant {n}", row) for n, row in zip(TENANTS, NEAREST, strict=True)],
}
ALL = [ranked(query) for query in QUERIES[:COUNT]]
ALLOWED = [
    ranked(query, (PRICE >= 100) & (tenant == TENANT) & (row != ID))
    for query, tenant, row in zip(QUERIES, TENANTS, NEAREST, strict=False)
]
SCORE = forms.score_between(QUERIES[0], ALL[0], 60)
NEAR = [
    [row for row in rows if 1 / (1 + distances[row]) >= SCORE]
    for rows, distances in zip(ALL, map(forms.distances, QUERIES), strict=False)
]
CASES = {
    "own filters": ({"k": 10, **OWN}, [rows[:10] for rows in ALLOWED]),
    "groups": (
        {"k": 6, "group_by": "doc", "group_size": 3},
        [grouped(rows, DOC, 6, 3) for rows in ALL],
    ),
    "groups that are far": (
        {"k": 5, "group_by": "lang", "group_size": 2},
        [grouped(rows, LANG, 5, 2) for rows in ALL],
    ),
    "groups of own filters": (
        {"k": 7, "group_by": "meta.shelf", "group_size": 5, **OWN},
        [grouped(rows, DOC % 7, 7, 5) for rows in ALLOWED],
    ),
    "range": ({"k": None, "min_score": SCORE}, NEAR),
    "page": ({"k": 10, "offset": 45}, [rows[45:55] for rows in ALL]),
}


@pytest.fixture(scope="module")
def executor():
    with local_cluster(2):
        yield lakesift.RayExecutor(rows_per_task=9000, share_indexes=True)


@pytest.fixture(scope="module", params=["ivf-flat", "ivf-sq"])
def table(request, minio, executor):
    table = forms.write(minio.new_uri(), request.param, grown=True, storage=minio.storage)
    table.create_index("price", "btree")
    return table


@pytest.mark.parametrize("case", CASES)
def test_workers_give_the_rows_of_brute_force_and_of_a_local_search(table, executor, case):
    options, expected = CASES[case]

    def search(**more):
        return by_query(table.search(QUERIES[:COUNT], select=["id"], **options, **more), COUNT)

    assert search(exact=True, executor=executor) == expected
    assert recall(search(executor=executor), expected) >= 0.95
    assert search(nprobe=2, refine=2, executor=executor) == search(nprobe=2, refine=2)


def test_a_search_by_a_row(table, executor):
    found = table.search(similar_to="id = ?", params=[11], exact=True, executor=executor)
    assert ids(found) == ranked(forms.VECTORS[11], ID != 11)[:10]


def test_explain_shows_the_queries_own_conjuncts(tmp_path, executor):
    table = forms.write(tmp_path / "t", None)
    table.create_index("price", "btree")
    table.create_index("tenant", "bitmap")
    report = table.explain(QUERIES[:COUNT], analyze=True, executor=executor, **OWN).to_dict()
    shared, own = report["filter"]["conjuncts"]
    assert "shared btree" in shared["methods"]
    assert own["per_query"] and "bitmap" in own["methods"]


def test_a_bad_value_names_its_query_before_any_task(table, executor):
    with pytest.raises(lakesift.InvalidArgument, match="query 99: "):
        rows = [(n,) for n in range(99)] + [("x",)]
        table.search(QUERIES[:100], where="id = ?", query_params=rows, executor=executor)


def test_a_filter_prepared_on_workers_keeps_its_time(tmp_path, executor):
    start = datetime.datetime.now(datetime.UTC)
    times = [start + datetime.timedelta(milliseconds=50 * n) for n in range(4000)]
    table = lakesift.create(tmp_path / "t", line(range(4000)).append_column("at", pa.array(times)))
    past = table.prepare("at < now()", executor=executor)
    time.sleep(0.2)
    assert (
        0
        < past.count()
        == table.count(pickle.loads(pickle.dumps(past)))
        < table.count("at < now()")
    )
    assert len(table.search([0, 0], 4000, where=past, executor=executor)) == past.count()


HYBRID = {"query": articles.QUERIES, "select": ["id", "_text_score", "_vector_score"]}
BY_TEXT = {
    "text": {"where": "price < 30"},
    "range of text": {"k": None, "min_score": 5},
    "hybrid": HYBRID | {"exact": True, "fusion": "weighted_score", "where": "price > 3"},
    "hybrid by nprobe": HYBRID | {"nprobe": 2, "offset": 10},
    "hybrid groups": HYBRID | {"exact": True, "group_by": "doc", "group_size": 2},
    "hybrid own filters": HYBRID
    | {"exact": True, "where": "price = ?", "query_params": [(n,) for n in range(20)]},
}


@pytest.mark.parametrize("shape", ["grown", "no index"])
def test_workers_give_the_same_rows_and_scores_by_text(executor, shape, minio, tmp_path):
    path = minio.new_uri() if shape == "grown" else tmp_path / "t"
    table = articles.write(shape, path, minio.storage).table
    many_parts = lakesift.RayExecutor(rows_per_task=700)
    for name, options in BY_TEXT.items():
        here = table.search(text=articles.ASKED, **options)
        there = table.search(text=articles.ASKED, executor=many_parts, **options)
        assert here.num_rows > 0 and there == here, name
    report = table.explain(
        articles.QUERIES[0], text="w1", where="price < 30", analyze=True, executor=many_parts
    ).to_dict()
    assert report["analysis"]["filter_evaluations"] == len(report["executor"]["parts"]) > 2
