"""Groups, ranges, pages and searches by a row, against numpy."""

import math

import numpy as np
import pyarrow as pa
import pytest

import lakesift
import search_forms as forms
from search_forms import (
    DOC,
    ID,
    LANG,
    PRICE,
    QUERIES,
    TENANT,
    VECTORS,
    by_query,
    grouped,
    ranked,
    recall,
    score_between,
)
from support import ids, line

COUNT = len(QUERIES)
FILTERS = {None: True, "price < 300": PRICE < 300}
KEYS = {"doc": DOC, "lang": LANG, "tenant": TENANT, "meta.shelf": DOC % 7}


@pytest.fixture(scope="module")
def rankings():
    return {where: [ranked(query, keep) for query in QUERIES] for where, keep in FILTERS.items()}


def search(table, k, count=COUNT, **options):
    return by_query(table.search(QUERIES[:count], k, select=["id"], **options), count)


@pytest.mark.parametrize("where", FILTERS)
@pytest.mark.parametrize(
    ("column", "k", "size"),
    [("doc", 10, 1), ("doc", 5, 3), ("lang", 5, 2), ("tenant", 30, 2), ("meta.shelf", 3, 40)],
)
def test_groups_are_the_best_and_never_short(passages, rankings, where, column, k, size):
    keys, count = KEYS[column], 40
    expected = [grouped(ranking, keys, k, size) for ranking in rankings[where][:count]]
    options = {"where": where, "group_by": column, "group_size": size}
    assert search(passages, k, count, exact=True, **options) == expected
    for mode in ({}, {"nprobe": 1}):
        found = search(passages, k, count, **options, **mode)
        assert mode or recall(found, expected) >= 0.95
        for rows, best, ranking in zip(found, expected, rankings[where], strict=False):
            # The right order and sizes for the groups and rows that were chosen.
            chosen, taken = {keys[row] for row in rows}, {*rows}
            assert len(chosen) == len({keys[row] for row in best})
            assert rows == grouped([row for row in ranking if row in taken], keys, k, size)
            assert len(rows) == len(
                grouped([r for r in ranking if keys[r] in chosen], keys, k, size)
            )


def test_groups_follow_the_rules_of_equality(tmp_path):
    values = pa.array([None, math.nan, -0.0, 0.0, -math.nan, None, 1.0])
    table = lakesift.create(tmp_path / "t", line(range(7)).append_column("x", values))
    assert ids(table.search([0, 0], 9, group_by="x")) == [0, 1, 2, 6]
    assert ids(table.search([0, 0], 3, group_by="X", group_size=2)) == [0, 5, 1, 4, 2, 3]


def test_groups_with_a_filter_for_each_query_and_a_least_score(passages):
    tenants = TENANT[:20].tolist()
    rankings = [ranked(q, tenant == TENANT) for q, tenant in zip(QUERIES, tenants, strict=False)]
    options = {"where": "tenant = ?", "query_params": [(f"tenant {n}",) for n in tenants]}
    options |= {"group_by": "meta.shelf", "group_size": 4, "exact": True}
    assert search(passages, 3, 20, **options) == [grouped(r, DOC % 7, 3, 4) for r in rankings]
    score = score_between(QUERIES[0], ranked(QUERIES[0]), 300)
    near = [
        [row for row in ranking if 1 / (1 + distances[row]) >= score]
        for ranking, distances in zip(rankings, map(forms.distances, QUERIES), strict=False)
    ]
    for k in (3, None):
        expected = [grouped(ranking, DOC % 7, k, 4) for ranking in near]
        assert search(passages, k, 20, min_score=score, **options) == expected


@pytest.mark.parametrize("where", FILTERS)
@pytest.mark.parametrize("count", [1, 10, 150, 3000])
def test_a_range_has_the_rows_that_reach_the_score(passages, rankings, where, count):
    found, limited, expected = [], [], [ranking[:count] for ranking in rankings[where][:40]]
    for number, (query, ranking) in enumerate(zip(QUERIES[:40], rankings[where], strict=False)):
        options = {
            "where": where,
            "min_score": score_between(query, ranking, count),
            "select": ["id"],
        }
        found.append(ids(passages.search(query, None, **options)))
        limited.append(ids(passages.search(query, 100, **options)))
        assert {*found[-1], *limited[-1]} <= {*ranking[: count + 1]}
        if number < 3 and count < 1000:
            assert ids(passages.search(query, None, exact=True, **options)) == expected[number]
            assert (
                ids(passages.search(query, None, exact=True, offset=4, **options))
                == expected[number][4:]
            )
            assert {*ids(passages.search(query, None, nprobe=1, **options))} <= {*expected[number]}
    assert recall(found, expected) >= 0.95
    assert recall(limited, [rows[:100] for rows in expected]) >= 0.95


def test_a_range_that_every_row_reaches(passages, rankings):
    for score in (0, 1e-9):
        found = ids(passages.search(QUERIES[0], None, min_score=score, select=["id"]))
        assert len(found) == len({*found}) and recall([found], rankings[None][:1]) >= 0.95


def test_a_least_score_steers_the_probing(flat_passages, rankings):
    def scored(k, **options):
        report = flat_passages.explain(QUERIES[0], k, analyze=True, **options).to_dict()
        return report["analysis"]["index_rows_scored"]

    score = score_between(QUERIES[0], rankings[None][0], 10)
    assert scored(1000, min_score=score) <= scored(None, min_score=score) <= 2 * scored(10)
    assert scored(None, min_score=score) < scored(1000) / 2
    assert scored(10, min_score=0.999) <= scored(10)


@pytest.mark.parametrize("where", FILTERS)
@pytest.mark.parametrize("mode", [{}, {"recall": 0.5}, {"nprobe": 1, "refine": 1}, {"exact": True}])
def test_pages_are_full_and_repeat_no_row(passages, rankings, where, mode):
    offsets = range(0, 49, 7)
    pages = [search(passages, 7, where=where, offset=offset, **mode) for offset in offsets]
    assert pages[0] == search(passages, 7, where=where, **mode)
    for rows in zip(*pages, strict=True):
        assert len({row for page in rows for row in page}) == 49
    between = search(passages, 7, where=where, offset=24, **mode)
    assert all({*b} <= {*p, *n} for b, p, n in zip(between, pages[3], pages[4], strict=True))
    for offset, page in zip(offsets, pages, strict=True):
        expected = [ranking[offset : offset + 7] for ranking in rankings[where]]
        assert mode or recall(page, expected) >= 0.95
        assert "exact" not in mode or page == expected


@pytest.mark.parametrize("grouping", [{}, {"group_by": "id"}])
def test_pages_repeat_no_row_when_codes_are_derived_between_them(peer, tmp_path, grouping):
    path = tmp_path / "db.db/t"
    table = lakesift.create(path, forms.rows(ID))
    peer.ask(command="index", path=str(path), column="v", kind="ivf-flat", options={})
    options = {"recall": 0.5, **grouping}
    assert table.explain(QUERIES[0], **options).to_dict()["strategy"]["name"] == "doubling"
    pages = [search(table, 10, **options)]
    table.warm()
    pages += [search(table, 10, offset=offset, **options) for offset in (10, 20, 30, 40)]
    assert [len({*np.concatenate(rows)}) for rows in zip(*pages, strict=True)] == [50] * COUNT
    # The first page is now another, and the next follows that.
    again = [search(table, 10, offset=offset, **options) for offset in (0, 10)]
    assert again[0] != pages[0]
    assert [len({*np.concatenate(rows)}) for rows in zip(*again, strict=True)] == [20] * COUNT


def test_pages_of_groups(passages, rankings):
    options = {"group_by": "doc", "group_size": 2, "count": 20}
    pages = [
        search(passages, 4, offset=offset, recall=0.5, **options) for offset in range(0, 20, 4)
    ]
    for rows in zip(*pages, strict=True):
        assert len({DOC[row] for page in rows for row in page}) == 20
    expected = [grouped(ranking, DOC, 4, 2, offset=6) for ranking in rankings[None][:20]]
    assert search(passages, 4, offset=6, exact=True, **options) == expected


@pytest.mark.parametrize("offset", [17, 20, 2**62, 2**63 - 1])
@pytest.mark.parametrize("k", [5, 2**63 - 1])
def test_the_last_pages(tmp_path, offset, k):
    table = lakesift.create(tmp_path / "t", line(range(20)))
    for options in ({}, {"exact": True}, {"group_by": "id", "group_size": k}):
        assert ids(table.search([0, 0], k, offset=offset, **options)) == list(range(20))[offset:]


def test_a_search_by_a_row_leaves_it_out(passages):
    found, expected = [], []
    for row in ID[forms.LIVE][:4000:100].tolist():
        found.append(ids(passages.search(similar_to="id = ?", params=[row])))
        expected.append(ranked(VECTORS[row], row != ID)[:10])
        assert len(found[-1]) == 10 and row not in found[-1]
    assert recall(found, expected) >= 0.95
    # The row need not pass the filter, nor lie in its partitions.
    options = {"similar_to": "id = ?", "where": "part = ?", "params": [0, 2], "exact": True}
    assert ids(passages.search(**options)) == ranked(VECTORS[0], DOC % 3 == 2)[:10]
    others = ranked(VECTORS[0], ID != 0)
    options = {"similar_to": "id = 0", "exact": True, "where": passages.prepare("id >= 0")}
    assert ids(passages.search(k=3, group_by="doc", group_size=9, **options)) == grouped(
        others, DOC, 3, 9
    )
    assert ids(passages.search(k=3, offset=3, **options)) == others[3:6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": None}, "min_score"),
        ({"offset": -1}, "offset must be at least 0"),
        ({"group_by": "doc", "group_size": 0}, "group_size must be at least 1"),
        ({"group_size": 2}, "group_size needs group_by"),
        ({"group_by": "dok"}, 'dok.*"doc"'),
        ({"group_by": "meta"}, "single values, but .*ROW"),
        ({"query": None, "similar_to": "doc = 2"}, "exactly one, but 5 rows match"),
        ({"query": None, "similar_to": "id = 7"}, "exactly one, but 0 rows match"),
        ({"query": None, "similar_to": "id = ?"}, "parameter"),
        ({"query": None, "similar_to": "id = ?", "params": [1, 2]}, "parameter"),
    ],
)
def test_bad_arguments(flat_passages, options, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        flat_passages.search(**{"query": QUERIES[0]} | options)


def test_explain_names_each_form(flat_passages):
    options = {"similar_to": "id = 1", "group_by": "doc", "offset": 2, "min_score": 0.01}
    report = flat_passages.explain(k=None, analyze=True, where="price < 300", **options)
    facts = report.to_dict()
    assert (facts["k"], facts["offset"], facts["min_score"]) == (None, 2, 0.01)
    assert facts["group_by"] == {"column": "doc", "size": 1}
    assert facts["analysis"]["rows_returned"] == len(
        flat_passages.search(k=None, where="price < 300", **options)
    )
    assert "like the row where id = 1, which is left out" in str(report)


@pytest.mark.parametrize("options", [{"group_by": "doc"}, {"offset": 20}])
def test_a_batch_of_no_queries(flat_passages, options):
    assert len(flat_passages.search(QUERIES[:0], **options)) == 0
    report = flat_passages.explain(QUERIES[:0], analyze=True, **options)
    assert report.to_dict()["analysis"]["rows_returned"] == 0


def test_rounds_of_one_call_evaluate_its_filter_once(flat_passages):
    report = flat_passages.explain(QUERIES[0], 5, where="price < 300", offset=100, analyze=True)
    assert report.to_dict()["analysis"]["filter_evaluations"] == 1


def test_ties_between_equal_rows_are_paged_by_row_id(tmp_path):
    rows = pa.table({"id": range(3000), "v": [np.ones(8, np.float32)] * 3000})
    table = lakesift.create(tmp_path / "t", rows)
    table.create_index("v")
    pages = [ids(table.search([1] * 8, 10, offset=offset)) for offset in range(0, 60, 10)]
    assert [row for page in pages for row in page] == list(range(60))
