"""A filter for each query of a batch, against numpy."""

import datetime
import math

import numpy as np
import pyarrow as pa
import pytest

import lakesift
import search_forms as forms
from search_forms import DOC, ID, LANG, LIVE, PRICE, QUERIES, TENANT, by_query, ranked, recall
from support import EVERY, ids, line

COUNT = len(QUERIES)
_random = np.random.default_rng(3)
TENANTS = _random.integers(0, 42, COUNT)  # Two have no rows.
NAMES = [f"tenant {n}" for n in TENANTS]
NEAREST = np.array([ranked(query)[0] for query in QUERIES])
PRICES = _random.choice([0, 1, 5, 100, 600], COUNT)
LANGS = _random.choice(np.array(["en", "sv", "xx", None]), COUNT)
HAS_LANG = np.not_equal(LANG, None)

# Each has its columns of values, and the rows that a query's values allow.
FILTERS = {
    "tenant = ?": ([NAMES], lambda q: TENANTS[q] == TENANT),
    "id <> ?": ([NEAREST], lambda q: NEAREST[q] != ID),
    "doc <> ?": ([DOC[NEAREST]], lambda q: DOC[NEAREST[q]] != DOC),
    "doc = ?": ([DOC[NEAREST]], lambda q: DOC[NEAREST[q]] == DOC),
    "tenant <> ?": ([NAMES], lambda q: TENANTS[q] != TENANT),
    "lang <> ?": ([LANGS], lambda q: HAS_LANG & (LANGS[q] != LANG) & (LANGS[q] is not None)),
    "lang IS NOT DISTINCT FROM ?": ([LANGS], lambda q: np.equal(LANG, LANGS[q])),
    "price < ?": ([PRICES], lambda q: PRICES[q] > PRICE),
    "meta.shelf = ?": ([PRICES % 7], lambda q: PRICES[q] % 7 == DOC % 7),
    "price >= 300 AND (tenant = ? AND id <> ?)": (
        [NAMES, NEAREST],
        lambda q: (PRICE >= 300) & (TENANTS[q] == TENANT) & (NEAREST[q] != ID),
    ),
    "part = ? AND tenant IN (?) AND price <= ?": (
        [PRICES % 3, [[name, "tenant 3"] for name in NAMES], PRICES],
        lambda q: (
            (PRICES[q] % 3 == DOC % 3) & np.isin(TENANT, [TENANTS[q], 3]) & (PRICES[q] >= PRICE)
        ),
    ),
    "tenant = ? OR price < ?": (
        [NAMES, PRICES],
        lambda q: (TENANTS[q] == TENANT) | (PRICES[q] > PRICE),
    ),
    "price <> ? AND 1000 / (price - ?) > 20": (
        [PRICES, PRICES],
        lambda q: (PRICES[q] < PRICE) & (PRICES[q] + 47 >= PRICE),
    ),
    "id NOT IN (?)": (
        [[range(row - 100, row + 100, 1 + row % 9) for row in NEAREST]],
        lambda q: ~np.isin(ID, range(NEAREST[q] - 100, NEAREST[q] + 100, 1 + NEAREST[q] % 9)),
    ),
}


@pytest.fixture(scope="module")
def rankings():
    return [np.array(ranked(query)) for query in QUERIES]


def search(table, where, columns, **options):
    rows = list(zip(*columns, strict=True))
    found = table.search(QUERIES, where=where, query_params=rows, select=["id"], **options)
    return by_query(found, COUNT)


@pytest.mark.parametrize("where", FILTERS)
def test_each_query_gets_the_nearest_of_its_own_rows(passages, rankings, where):
    columns, allows = FILTERS[where]
    masks = [allows(q) for q in range(COUNT)]
    expected = [rows[mask[rows]][:10].tolist() for rows, mask in zip(rankings, masks, strict=True)]
    found = search(passages, where, columns)
    assert [len({*rows}) for rows in found] == [len(rows) for rows in expected]
    assert all((LIVE & mask)[rows].all() for rows, mask in zip(found, masks, strict=True))
    assert recall(found, expected) >= 0.95
    assert search(passages, where, columns, exact=True) == expected


@pytest.mark.parametrize("where", ["tenant = ?", "doc = ?", "doc <> ?"])
@pytest.mark.parametrize("mode", [{"nprobe": 1, "refine": 1}, {"nprobe": 3, "refine": 0}])
def test_fixed_probes_give_what_single_searches_do(passages, where, mode):
    (values,), _ = FILTERS[where]
    singles = [
        ids(passages.search(query, where=where, params=[value], select=["id"], **mode))
        for query, value in zip(QUERIES[:30], values, strict=False)
    ]
    assert search(passages, where, [values], **mode)[:30] == singles


def analyse(table, where, *columns, **options):
    rows = list(zip(*columns, strict=True)) or None
    report = table.explain(QUERIES, where=where, query_params=rows, analyze=True, **options)
    return report.to_dict()


def test_an_equality_is_one_pass_and_the_shared_part_another(flat_passages):
    report = analyse(flat_passages, "price >= 300 AND tenant = ?", NAMES)
    assert report["analysis"]["filter_evaluations"] == 2
    assert report["analysis"]["filter_rows_checked"] <= len(ID) + (PRICE >= 300).sum()
    shared, own = report["filter"]["conjuncts"]
    assert (shared["sql"], own["sql"], own["per_query"]) == ("price >= 300", "tenant = ?", True)
    assert own["allow_lists"] == len({min(tenant, 40) for tenant in TENANTS})


def test_an_equality_is_one_lookup_of_an_index(tmp_path):
    table = forms.write(tmp_path / "t", None)
    table.create_index("tenant", "bitmap")
    report = analyse(table, "tenant = ?", NAMES)
    assert report["filter"]["conjuncts"][0]["methods"] == ["bitmap"]
    counters = report["analysis"]
    assert (counters["scalar_index_files"], counters["filter_rows_checked"]) == (1, 0)


def test_equal_filters_are_evaluated_once_whatever_rows_they_skip(flat_passages):
    report = analyse(flat_passages, "lower(tenant) = ? AND id <> ?", NAMES, NEAREST)
    assert report["analysis"]["filter_evaluations"] == 1 + len({*NAMES})


@pytest.mark.parametrize("values", [["odd"], ["odd", "odd"], ["odd", "none"]])
def test_a_shared_expression_sees_only_rows_that_a_query_may_have(tmp_path, values):
    table = lakesift.create(tmp_path / "t", line(range(8)))
    queries, rows = [[0, 0]] * len(values), [(tag, 1) for tag in values]
    where = "12 / (id - id % 2) > 2 AND tag = ? AND id <> ?"
    found = table.search(queries, where=where, query_params=rows)
    assert by_query(found, len(values)) == [[3, 5] if tag == "odd" else [] for tag in values]
    with pytest.raises(lakesift.InvalidArgument, match="division by zero"):
        table.search([*queries, [0, 0]], where=where, query_params=[*rows, ("odd", 3)])
    report = table.explain(queries, where=where, query_params=rows).to_dict()
    assert [conjunct["methods"] for conjunct in report["filter"]["conjuncts"]] == [
        [],
        ["expression"],
    ]


def test_leaving_out_a_row_needs_no_allow_list_of_its_own(flat_passages):
    report, plain = analyse(flat_passages, "id <> ?", NEAREST), analyse(flat_passages, None)
    assert report["filter"]["conjuncts"][0]["allow_lists"] == 1
    assert report["analysis"]["shards_searched"] == plain["analysis"]["shards_searched"]
    assert report["analysis"]["index_rows_scored"] < 1.1 * plain["analysis"]["index_rows_scored"]


def test_params_fill_the_first_marks_and_other_filters_still_hold(flat_passages, rankings):
    listed = (ID % 2 == 0) & (ID < 20_000)
    options = {"params": [500], "row_ids": ID[listed], "exact": True}
    found = search(flat_passages, "price < ? AND tenant = ?", [NAMES], **options)
    for q, rows in enumerate(rankings):
        assert (
            found[q] == rows[(listed & (PRICE < 500) & (TENANTS[q] == TENANT))[rows]][:10].tolist()
        )


def test_indexed_only_holds_for_a_filter_of_few_rows(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(10)))
    table.create_index("v")
    table.append(line(range(10, 20)))
    arguments = {"where": "id IN (?)", "query_params": [([1, 11],), ([2, 12],)]}
    assert ids(table.search([[0, 0]] * 2, **arguments)) == [1, 11, 2, 12]
    assert ids(table.search([[0, 0]] * 2, indexed_only=True, **arguments)) == [1, 2]


def test_values_are_told_apart_as_filters_compare_them(tmp_path):
    day = datetime.datetime(2024, 1, 1)
    columns = {
        "x": pa.array([math.nan, -math.nan, 0.0, -0.0, 0.3, None], pa.float32()),
        "at": pa.array([day, day + datetime.timedelta(milliseconds=1), *[None] * 4]),
        "flag": [True, False, None, True, False, None],
    }
    table = lakesift.create(tmp_path / "t", pa.table(line(range(6)).to_pydict() | columns))

    def found(where, *values):
        rows = [(value,) for value in values]
        return by_query(
            table.search([[0, 0]] * len(rows), where=where, query_params=rows), len(rows)
        )

    assert found("x = ?", math.nan, -0.0, 0.3, None, 7) == [[0, 1], [2, 3], [4], [], []]
    assert found("x <> ?", math.nan, 0, None) == [[2, 3, 4], [0, 1, 4], []]
    assert found("x IS DISTINCT FROM ?", 0, None) == [[0, 1, 4, 5], [0, 1, 2, 3, 4]]
    assert found("at = ?", day, day + datetime.timedelta(microseconds=1)) == [[0], []]
    assert found("flag <> ?", True, False) == [[1, 4], [0, 3]]
    assert found("_ROW_ID <> ?", 0, 9) == [[1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5]]
    assert found("tag = ?", "odd' OR 'a' = 'a", "odd") == [[], [1, 3, 5]]


@pytest.mark.parametrize(
    ("where", "rows", "message"),
    [
        ("id = ?", [(1,)], "query_params has 1 row, but there are 2 queries"),
        ("id = ?", [(1,), (1, 2)], "2 values for query 1, but the filter has 1 `\\?`"),
        ("id = ? AND price = ?", [(1,), (2,)], "1 value for query 0, but the filter has 2"),
        (None, [(1,), (2,)], "1 value for query 0, but the filter has 0"),
        ("id = ?", [(1,), ("one",)], "query 1: .*position 6"),
        ("nothing = ?", [(1,), (2,)], "nothing"),
    ],
)
def test_values_that_do_not_fit_are_refused(flat_passages, where, rows, message):
    for call in (flat_passages.search, flat_passages.explain):
        with pytest.raises(lakesift.InvalidArgument, match=message):
            call(QUERIES[:2], where=where, query_params=rows)


def test_a_batch_of_no_queries_has_no_rows(flat_passages):
    assert len(flat_passages.search(QUERIES[:0], EVERY, where="id = ?", query_params=[])) == 0
