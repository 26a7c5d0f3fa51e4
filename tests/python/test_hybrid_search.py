"""Searches by a vector and by text at once."""

import numpy as np
import pytest

import lakesift
from articles import (
    ASKED,
    DOC,
    FILTERS,
    ID,
    PRICE,
    QUERIES,
    VECTORS,
    assert_same,
    by_query,
    grouped,
    scored,
)
from support import ids

# Of at most two words, whose sums round alike in any order.
TEXTS, VECTOR_QUERIES = ASKED[:5], QUERIES[:5]


def routes(shelf, query, text, allowed, k):
    return [shelf.by_vector(query, allowed)[:k], shelf.by_text(text, allowed)[:k]]


@pytest.mark.parametrize("weights", [None, (0.3, 2)])
@pytest.mark.parametrize("fusion", ["rrf", "mrr", "weighted_score"])
@pytest.mark.parametrize("where", [None, "price < 30", "id >= 2990", "price < 0"])
def test_each_route_is_filtered_and_ranked_alone_and_then_fused(shelf, where, fusion, weights):
    found = shelf.table.search(
        VECTOR_QUERIES, 25, text=TEXTS, where=where, fusion=fusion, weights=weights, exact=True
    )
    for query, text, rows in zip(VECTOR_QUERIES, TEXTS, by_query(found, 5), strict=True):
        rankings = routes(shelf, query, text, FILTERS[where], 25)
        assert_same(rows, shelf.fused(rankings, fusion, weights or (1, 1))[:25])


def test_each_routes_own_score_can_be_selected(shelf):
    text = "w399 w398"
    query = VECTORS[shelf.by_text(text)[2][0]]
    select = ["_text_score", "id", "_distance", "_vector_score"]
    found = shelf.table.search(query, 8, text=text, select=select, exact=True)
    assert found.column_names == [*select, "_score"]
    by_vector, by_text = map(dict, routes(shelf, query, text, FILTERS[None], 8))
    for row in found.to_pylist():
        near = by_vector.get(row["id"])
        assert row["_vector_score"] == pytest.approx(near, rel=1e-5)
        assert row["_distance"] == pytest.approx(near and 1 / near - 1, rel=1e-5)
        assert row["_text_score"] == pytest.approx(by_text.get(row["id"]), rel=1e-5)
    assert found["_text_score"][0].is_valid and found["_vector_score"][0].is_valid
    assert found["_text_score"].null_count > 0 and found["_vector_score"].null_count > 0


def test_an_empty_text_leaves_the_ranking_of_the_vectors(shelf):
    found = shelf.table.search(QUERIES[0], text="", exact=True)
    assert ids(found) == [row for row, _ in shelf.by_vector(QUERIES[0])[:10]]


def test_min_score_is_of_the_fused_score(shelf):
    found = shelf.table.search(QUERIES[0], text="w5", fusion="mrr", min_score=0.3, exact=True)
    ranking = shelf.fused(routes(shelf, QUERIES[0], "w5", FILTERS[None], 10), "mrr")
    assert_same(scored(found), [(row, score) for row, score in ranking if score >= 0.3])


def test_a_similar_row_is_left_out_of_both_routes(shelf):
    row = shelf.by_text("w399")[0][0]
    found = shelf.table.search(similar_to="id = ?", params=[row], text="w399", exact=True)
    assert_same(scored(found), shelf.fused(routes(shelf, VECTORS[row], "w399", row != ID, 10))[:10])


def test_own_filters_hold_on_both_routes(shelf):
    params = [(price,) for price in (0, 7, 7, 50, 99)]
    found = shelf.table.search(
        VECTOR_QUERIES, text=TEXTS, where="price = ?", query_params=params, exact=True
    )
    for q, rows in enumerate(by_query(found, 5)):
        rankings = routes(shelf, QUERIES[q], TEXTS[q], params[q][0] == PRICE, 10)
        assert_same(rows, shelf.fused(rankings)[:10])


@pytest.mark.parametrize("size", [1, 3])
def test_groups_are_made_of_the_routes_own_groups(shelf, size):
    found = shelf.table.search(
        VECTOR_QUERIES, 6, text=TEXTS, group_by="doc", group_size=size, exact=True
    )
    for query, text, rows in zip(VECTOR_QUERIES, TEXTS, by_query(found, 5), strict=True):
        rankings = [
            shelf.ranked(dict(grouped(ranking, 6, size)), FILTERS[None])
            for ranking in (shelf.by_vector(query), shelf.by_text(text))
        ]
        assert_same(rows, grouped(shelf.fused(rankings), 6, size))
        assert len({DOC[row] for row, _ in rows}) == 6


@pytest.mark.parametrize("group_by", [None, "doc"])
def test_pages_give_every_row_once(shelf, group_by):
    options = {"text": "w1 w2 w3", "where": "price < 3", "group_by": group_by}
    pages = [ids(shelf.table.search(QUERIES[0], 7, offset=7 * n, **options)) for n in range(18)]
    assert pages[0] == ids(shelf.table.search(QUERIES[0], 7, **options))
    keys = ID if group_by is None else DOC
    given = [keys[row] for page in pages for row in page]
    assert sorted(given) == np.unique(keys[(PRICE < 3) & shelf.live]).tolist()


@pytest.mark.parametrize("own", [{}, {"query_params": [(n,) for n in range(5)]}])
def test_the_filter_is_evaluated_as_often_as_for_one_route(shelf, own):
    where = "price < 30 AND doc % 7 > ?" if own else "price < 30"

    def analysis(**more):
        report = shelf.table.explain(VECTOR_QUERIES, where=where, analyze=True, **own, **more)
        return [
            report.to_dict()["analysis"][f"filter_{n}"] for n in ("evaluations", "rows_checked")
        ]

    assert analysis(text=TEXTS) == analysis()


def test_explain_shows_both_routes(shelf):
    report = shelf.table.explain(QUERIES[0], 5, text="w1", where="price < 9", weights=(1, 0.5))
    assert "the 5 nearest by l2 in column v, with weight 1" in str(report)
    assert "the 5 best by bm25 in column body, with weight 0.5" in str(report)
    facts = report.to_dict()
    assert facts["fusion"] == "rrf" and len(facts["filter"]["conjuncts"]) == 1
    assert [route["kind"] for route in facts["routes"]] == ["vector", "text"]
    for route in facts["routes"]:
        assert route["rows"]["indexed"] + route["rows"]["raw"] == shelf.live.sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": QUERIES[:3], "text": ["a", "b"]}, "not 3 vectors and 2 texts"),
        ({"query": QUERIES[0], "text": "a", "k": None, "min_score": 0}, "hybrid search needs k"),
        ({"query": QUERIES[0], "text": "a", "weights": (1, 1e-300)}, "weight must be above 0"),
        ({"query": QUERIES[0], "text": "a", "weights": (1, 0)}, "weight must be above 0"),
        ({"query": QUERIES[0], "text": "a", "weights": (np.nan, 1)}, "weight must be above 0"),
        ({"query": QUERIES[0], "text": "a", "select": ["_text_score_2"]}, "no such route of text"),
        ({"query": QUERIES[0], "select": ["_text_score"]}, "no route of text"),
        ({"query": QUERIES[0], "fusion": "mrr"}, "needs text"),
        ({"query": QUERIES[0], "text_column": "body"}, "text_column needs text"),
        ({"text": "a", "select": ["_distance"]}, "no route of vectors"),
        ({"text": "a", "select": ["_text_score", "_TEXT_SCORE"]}, "twice"),
        ({"text": "a", "column": "body"}, "give text_column"),
    ],
)
def test_arguments_that_do_not_fit(shelf, arguments, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        shelf.table.search(**arguments)
