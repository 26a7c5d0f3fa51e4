"""Searches by text: their ranking, filters and forms."""

import json

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from articles import ASKED, FILTERS, PRICE, assert_same, by_query, grouped, scored
from support import GUIDES, ids

pytestmark = pytest.mark.filterwarnings("ignore:data has no vector column")

GUIDE = json.loads((GUIDES / "full_text.cases.json").read_text())["text_cases"]


def texts_table(path, texts, **options):
    table = lakesift.create(path, {"id": range(len(texts)), "body": pa.array(texts, pa.string())})
    table.create_index("body", "full-text", options=options)
    return table


@pytest.mark.parametrize("use_indexes", [True, False])
@pytest.mark.parametrize("case", GUIDE, ids=lambda case: case["text"])
def test_the_guides_text_cases(case, use_indexes):
    found = lakesift.open(GUIDES / "full_text").search(
        text=case["text"],
        text_column="content",
        k=case["k"],
        where=case["where"],
        use_indexes=use_indexes,
    )
    assert_same(scored(found), list(zip(case["ids"], case["scores"], strict=True))[: case["k"]])


@pytest.mark.parametrize("k", [1, 10, 700])
@pytest.mark.parametrize("where", FILTERS)
def test_the_filter_and_deletions_come_before_top_k(shelf, where, k):
    found = shelf.table.search(text=ASKED, k=k, where=where)
    for asked, rows in zip(ASKED, by_query(found, len(ASKED)), strict=True):
        expected = shelf.by_text(asked, FILTERS[where])
        if len(asked.split()) <= 2:
            assert_same(rows, expected[:k])
            continue
        # Sums of three floats may round apart where the oracle's tie.
        scores = [score for _, score in rows]
        assert scores == pytest.approx([score for _, score in expected[:k]], rel=1e-5)
        assert scores == pytest.approx([dict(expected)[row] for row, _ in rows], rel=1e-5)
        assert len(dict(rows)) == len(rows)


@pytest.mark.parametrize("asked", ["w0 w1", "w2 w0 w1", "w3 w1 w4 w1 w5 w9 w2 w6"])
def test_a_rows_score_depends_on_neither_k_nor_the_filter(shelf, asked):
    every = scored(shelf.table.search(text=asked, k=5000))
    for k in (3, 40, 300):
        assert scored(shelf.table.search(text=asked, k=k)) == every[:k]
        found = shelf.table.search(text=asked, k=k, where="price < 30")
        assert scored(found) == [one for one in every if PRICE[one[0]] < 30][:k]


def test_a_batch_a_prepared_filter_and_one_thread_give_the_same(shelf, configure):
    table, where = shelf.table, "price < 30"
    alone = [scored(table.search(text=asked, where=where)) for asked in ASKED]
    assert by_query(table.search(text=ASKED, where=table.prepare(where)), len(ASKED)) == alone
    configure(threads=1, cache_bytes=0)
    assert by_query(table.search(text=ASKED, where=where), len(ASKED)) == alone


def test_each_query_may_have_its_own_filter(shelf):
    params = [(n * 5, shelf.by_text(asked)[0][0]) for n, asked in enumerate(ASKED[:5])]
    found = shelf.table.search(text=ASKED[:5], where="price >= ? AND id <> ?", query_params=params)
    for asked, (price, row), rows in zip(ASKED, params, by_query(found, 5), strict=False):
        allowed = (price <= PRICE) & (np.arange(len(PRICE)) != row)
        assert_same(rows, shelf.by_text(asked, allowed)[:10])


@pytest.mark.parametrize("asked", ASKED[:5])
def test_groups_ranges_and_pages(shelf, asked):
    ranking = shelf.by_text(asked, PRICE < 30)

    def search(k, **options):
        return scored(shelf.table.search(text=asked, k=k, where="price < 30", **options))

    assert_same(search(6, group_by="doc", group_size=3), grouped(ranking, 6, 3))
    assert_same(search(4, group_by="doc", offset=4), grouped(ranking, 8, 1)[4:])
    assert_same([row for page in range(6) for row in search(7, offset=7 * page)], ranking[:42])
    least = search(60)[-1][1]
    reaching = [(row, score) for row, score in ranking if score >= least * (1 - 1e-6)]
    assert_same(search(None, min_score=least), reaching)
    assert_same(search(3, min_score=least), reaching[:3])
    assert search(None, min_score=100) == []


def test_a_tie_of_thousands_goes_by_row_id(tmp_path):
    table = texts_table(tmp_path / "t", ["disk full"] * 5000 + ["disk"])
    table.append({"id": range(5001, 7000), "body": ["disk full"] * 1999})
    assert ids(table.search(text="disk", k=4)) == [5000, 0, 1, 2]
    assert ids(table.search(text="full", k=3, where="id % 2 = 1 AND id > 4996")) == [
        4997,
        4999,
        5001,
    ]


def test_the_best_rows_may_all_be_deleted(tmp_path):
    table = texts_table(tmp_path / "t", ["disk"] * 90 + ["disk is nearly full"] * 910)
    table.delete("id < 90")
    assert ids(table.search(text="disk", k=2)) == [90, 91]


@pytest.mark.parametrize(
    "text",
    [
        '"rain',
        "rain AND",
        "body:rain~2",
        "-rain",
        "rain*",
        "(rain]",
        "\\rain\\",
        "\0rain\0",
        '{"match":{"query":"rain"}}',
    ],
)
def test_text_is_never_syntax(tmp_path, text):
    table = texts_table(tmp_path / "t", ["sun", "Raining", "rainbow", "snow\0rain"])
    assert ids(table.search(text=text)) == [1, 3]


@pytest.mark.parametrize("text", ["", " \n", "the and of", "?!", "x" * 100])
def test_a_text_without_words_finds_nothing(shelf, text):
    found = shelf.table.search(text=text, select=["id"])
    assert (found.num_rows, found.column_names) == (0, ["id", "_score"])


def test_a_long_text_is_searched_and_a_longer_one_refused(shelf):
    found = shelf.table.search(text="w399 " * 20_000, k=3)
    assert ids(found) == [row for row, _ in shelf.by_text("w399")[:3]]
    with pytest.raises(lakesift.InvalidArgument, match="1,048,577 bytes, and the limit"):
        shelf.table.search(text=" " * (2**20 + 1))


def test_the_column_is_the_indexed_one_or_the_only_one(tmp_path):
    table = lakesift.create(tmp_path / "t", {"id": [0, 1], "a": ["red", "x"], "b": ["x", "red"]})
    with pytest.raises(lakesift.InvalidArgument, match=r"several columns of text \(a, b\)"):
        table.search(text="red")
    table.create_index("b", "full-text")
    assert ids(table.search(text="red")) == [1]
    assert ids(table.search(text="red", text_column="a")) == [0]
    table.create_index("a", "full-text")
    with pytest.raises(lakesift.InvalidArgument, match="several columns with a full-text"):
        table.search(text="red")
    with pytest.raises(lakesift.InvalidArgument, match='"id" is BIGINT, but a search by text'):
        table.search(text="red", text_column="id")
    with pytest.raises(lakesift.InvalidArgument, match="no column of text"):
        lakesift.create(tmp_path / "u", {"id": [0]}).search(text="red")


def test_a_partition_column_an_added_one_and_an_empty_table_are_searched(tmp_path):
    rows = pa.table({"id": [0, 1], "kind": ["rain coat", "sun hat"]})
    table = lakesift.create(tmp_path / "t", rows, partition_by=["kind"])
    assert ids(table.search(text="hats")) == [1]
    table.add_column("note", "STRING")
    assert ids(table.search(text="hats", text_column="note")) == []
    assert ids(lakesift.create(tmp_path / "u", rows.slice(0, 0)).search(text="hats")) == []


@pytest.mark.parametrize("name", ["pk_merge_on_read", "pk_deletion_vectors"])
def test_a_primary_key_table_is_searched_after_its_merge(name):
    table = lakesift.open(GUIDES / name)
    found = table.search(text="sale", text_column="category", k=5000)
    assert sorted(ids(found)) == sorted(ids(table.scan(where="category = 'sale'"))) != []
