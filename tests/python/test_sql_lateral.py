"""Lateral joins whose conjuncts use the left side. DuckDB gives the answers, by brute force."""

import random
import re
from datetime import datetime, timedelta

import duckdb
import pyarrow as pa
import pytest

import lakesift
from sql_support import column, connect, for_duckdb, lakesift_sql, plans, queries, rows

COUNT = 600
K = 3
SEARCH = f"vector_search('db.t', 'v', q.vec, {K})"
START = datetime(2024, 1, 1)
LISTS = pa.list_(pa.string())


def items():
    """Row i has the vector [i, 0]."""
    draw = random.Random(17)

    def some(make):
        return [None if draw.random() < 0.1 else make(i) for i in range(COUNT)]

    return pa.table(
        {
            "id": range(COUNT),
            "part": [i // 200 for i in range(COUNT)],
            "tenant": some(lambda i: f"t{draw.randrange(12)}"),
            "name": some(lambda i: "".join(draw.choices("abc", k=4))),
            "price": pa.array(some(lambda i: draw.randrange(100) / 10), pa.float32()),
            "x": pa.array(some(lambda i: draw.randrange(20)), pa.int32()),
            "seen": pa.array(some(lambda i: START + timedelta(hours=i)), pa.timestamp("ms")),
            "tags": pa.array(some(lambda i: draw.sample([*"abcdefghij", None], i % 3)), LISTS),
            "meta": some(lambda i: {"author": draw.choice(["lee", "kim", None])}),
            "attrs": pa.array(
                some(lambda i: [(draw.choice("kl"), draw.choice(["lee", "kim"]))]),
                pa.map_(pa.string(), pa.string()),
            ),
            "v": pa.array([[i, 0] for i in range(COUNT)], pa.list_(pa.float32(), 2)),
        }
    )


ITEMS = items()
ACL = pa.table({"who": ["lee", "lee", "kim", "kim"], "doc": [5, 400, 5, 590]})
LEFT = queries(
    *([x + 0.25, 0] for x in (0, 100, 300, 300, 599, 50)),
    None,
    id=[0, 100, 300, 301, None, 51, 1],
    tenant=["t1", "t2", "t1", "' OR true --", None, "t1", "t3"],
    name=["abca", "cccc", "abca", "a", None, "bb", "a"],
    budget=[0.15, 1.0, 0.05, -1.0, None, 0.3, 1.0],
    m=[1, 2, 1, 9, None, 0, 1],
    since=[START + timedelta(days=day) if day else None for day in (3, 9, 1, 99, 0, 2, 1)],
    groups=pa.array([["a"], ["b", "c"], [], ["zz"], None, ["a", None], ["a"]], LISTS),
    ids=[[1, 500], [], [7, None], [300], None, [2, 3, 4, 5], [1]],
    s=[{"a": a} for a in ("lee", "kim", "lee", "nobody", None, "kim", "lee")],
)

BY_THE_CORE = [
    "r.tenant = q.tenant",
    "q.tenant = r.tenant AND r.id <> q.id AND r.x > 4",
    "r.part = q.m",
    "r.price < q.budget * 2",
    "r.price <= q.budget",
    "r.x BETWEEN q.m AND q.m + 1",
    "q.m NOT BETWEEN r.part AND r.x",
    "r.x IN (q.m, 19, q.id)",
    "r.x < q.budget * 10",
    "r.tenant = q.tenant OR r.x = q.m OR r.id = 299",
    "q.tenant IS NULL OR r.tenant = q.tenant",
    "NOT (r.tenant <> q.tenant OR r.x < q.m)",
    "r.x IS NOT DISTINCT FROM q.m",
    "r.tenant IS DISTINCT FROM q.tenant",
    "r.seen > q.since + INTERVAL '1' DAY",
    "starts_with(r.name, q.name)",
    "array_has_any(r.tags, q.groups)",
    "array_has_any(q.groups, r.tags)",
    "array_has_all(r.tags, q.groups)",
    "array_has_any(r.tags, [q.name, 'j'])",
    "array_has(r.tags, q.name)",
    "NOT array_has(r.tags, q.name)",
    "NOT array_has_any(r.tags, q.groups)",
    "r.id = ANY(q.ids)",
    "NOT array_has(q.ids, r.x)",
    "r.meta.author = q.s.a",
    "r.attrs['k'] = q.s.a",
    "r.id > q.id + (SELECT min(doc) FROM acl)",
    "r.id % 2 = 1 AND r.tenant = q.tenant",
]
BY_DATAFUSION = [
    "r.id % 7 = q.m",
    "levenshtein(r.name, q.name) < 2",
    "r.tenant = q.tenant AND r.id <> q.id AND r.x > 2 AND r.id % 2 = 0 AND r.x % 3 = q.m",
    "r.name LIKE q.name || '%'",
    "r.x + q.m = 10 OR q.m IS NULL",
    "NOT array_has(r.tags, q.name) OR r.id % 2 = 2",
    "NOT array_has_any(r.tags, q.groups) OR r.id % 2 = 2",
    "CASE WHEN q.m > 0 THEN r.x % q.m = 0 ELSE r.id > 100 END",
    "r.id IN (SELECT doc FROM acl WHERE who = q.name OR doc > q.id)",
    "upper(r.meta.author) = upper(q.s.a) AND r.meta.author > 'a'",
    "EXISTS (SELECT 1 FROM acl WHERE acl.doc = r.id AND acl.doc <> q.id AND q.m = 1)",
]
FORMS = {
    "where": "CROSS JOIN LATERAL {search} r WHERE {condition}",
    "on": "JOIN LATERAL {search} r ON {condition}",
    "inside": ", LATERAL (SELECT * FROM {search} r WHERE {condition}) r",
    "left on": "LEFT JOIN LATERAL {search} r ON {condition}",
    "left inside": "LEFT JOIN LATERAL (SELECT * FROM {search} r WHERE {condition}) r ON true",
}


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """Partitioned, and grown by small commits, of which the last have no index."""
    folder = tmp_path_factory.mktemp("warehouse")
    table = lakesift.create(folder / "db.db/t", ITEMS[:100], partition_by=["part"])
    for start in range(100, COUNT, 100):
        table.append(ITEMS[start : start + 100])
        if start == 300:
            for name in ("v", "tenant", "tags"):
                table.create_index(name)
    return folder


def session(connection):
    connection.sql("SET 'lakesift.exact' = true")
    connection.register("q", LEFT)
    connection.register("acl", ACL)
    return connection


@pytest.fixture
def db(warehouse):
    return session(connect(warehouse))


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect(config={"threads": 1}) as connection:
        for name, data in {"t": ITEMS, "q": LEFT, "acl": ACL}.items():
            connection.from_arrow(data).create(name)
        yield connection


def nearest(oracle, condition, *, pads=False, distance="abs(r.id - q.vec[1])"):
    passing = f"""SELECT q.n, r.id FROM q, t r
        WHERE {distance} IS NOT NULL AND ({for_duckdb(condition)})
        QUALIFY row_number() OVER (PARTITION BY q.n ORDER BY {distance}) <= {K}"""
    joined = f"SELECT n, f.id FROM q {'LEFT' if pads else ''} JOIN ({passing}) f USING (n)"
    return oracle.sql(f"{joined} ORDER BY 1, 2").fetchall()


def found(db, joined):
    return rows(db.sql(f"SELECT q.n, r.id FROM q {joined} ORDER BY 1, 2"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("condition", BY_THE_CORE + BY_DATAFUSION)
def test_a_correlated_conjunct_comes_before_top_k(db, oracle, condition, form):
    joined = FORMS[form].format(search=SEARCH, condition=condition)
    expected = nearest(oracle, condition, pads=form.startswith("left"))
    assert any(id is not None for _, id in expected)
    assert found(db, joined) == expected
    logical, physical = plans(db, f"SELECT r.id FROM q {joined}")
    assert "after_top_k=[]" in physical
    by_row_ids = re.search(r"before_top_k_by_row_ids=\[(.*)\], after", logical)
    is_datafusions = by_row_ids is not None and by_row_ids[1] != "id % 2 = 1"
    assert is_datafusions == (condition in BY_DATAFUSION)


def test_on_s3(minio, warehouse, oracle):
    minio.files.create_dir("lateral")
    minio.upload(warehouse / "db.db/t", "s3://lateral/db.db/t")
    db = session(lakesift_sql.connect("s3://lateral", storage=minio.storage))
    for condition in (
        "r.tenant = q.tenant AND r.id <> q.id",
        "r.id % 7 = q.m",
        "upper(r.meta.author) = upper(q.s.a)",
    ):
        joined = f"LEFT JOIN LATERAL {SEARCH} r ON {condition}"
        assert found(db, joined) == nearest(oracle, condition, pads=True)


@pytest.mark.parametrize("condition", ["r.tenant = q.tenant", "r.id % 7 = q.m"])
def test_through_views_batches_and_prepared_statements(db, oracle, condition):
    expected = nearest(oracle, condition)
    db.sql("SET datafusion.execution.batch_size = 2")
    db.sql(f"CREATE VIEW pairs AS SELECT q.n, q.m, q.tenant AS qt, r.* FROM q, LATERAL {SEARCH} r")
    renamed = condition.replace("q.tenant", "qt").replace("q.", "").replace("r.", "")
    assert rows(db.sql(f"SELECT n, id FROM pairs WHERE {renamed} ORDER BY 1, 2")) == expected
    db.sql(f"""PREPARE p(BIGINT, BIGINT) AS SELECT q.n, r.id FROM q
        LEFT JOIN LATERAL vector_search('db.t', 'v', q.vec, $1) r ON {condition} AND r.id >= $2
        ORDER BY 1, 2""")
    expected = nearest(oracle, f"{condition} AND r.id >= 200", pads=True)
    assert rows(db.sql(f"EXECUTE p({K}, 200)")) == expected


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("query", ["'[9.25, 0]'", "(SELECT [9.25, 0])"])
def test_one_query_with_a_filter_for_each_left_row(db, oracle, form, query):
    condition = "r.tenant = q.tenant AND r.x > 3"
    joined = FORMS[form].format(search=SEARCH.replace("q.vec", query), condition=condition)
    pads = form.startswith("left")
    assert found(db, joined) == nearest(oracle, condition, pads=pads, distance="abs(r.id - 9.25)")


def test_using_compares_before_top_k(db, oracle):
    joined = f"JOIN LATERAL {SEARCH} r USING (tenant)"
    assert found(db, joined) == nearest(oracle, "r.tenant = q.tenant")


@pytest.mark.parametrize(
    "joined",
    [
        "CROSS JOIN LATERAL (SELECT * FROM {search} LIMIT 3) r WHERE r.x > q.m * 5",
        "JOIN LATERAL (SELECT * FROM {search} LIMIT 2 OFFSET 1) r ON r.x > 7",
        "LEFT JOIN LATERAL (SELECT * FROM {search} LIMIT 3) r ON r.x > q.m * 5 AND q.n <> 1",
        "LEFT JOIN LATERAL (SELECT * FROM {search} LIMIT 3) r ON r.x > 9 WHERE r.id > 99",
        "LEFT JOIN LATERAL (SELECT * FROM {search} LIMIT 0) r ON true",
        ", LATERAL (SELECT id FROM {search} ORDER BY price DESC NULLS LAST, id LIMIT 1) r",
        ", LATERAL (SELECT id FROM {search} WHERE _score < 0.9 LIMIT 1) r",
        "LEFT JOIN LATERAL {search} r ON r._score > 0.5 + coalesce(q.m, 0) / 8.0",
        "LEFT JOIN LATERAL {search} r ON q.m = 1",
        "LEFT JOIN LATERAL {search} r ON false",
        "LEFT JOIN LATERAL {search} r ON true WHERE q.m = 1",
        "LEFT JOIN LATERAL {search} r ON q.m = 1 WHERE r.id IS NULL",
        "LEFT JOIN LATERAL {search} r ON true WHERE r.x > 9 OR q.n = 6",
        "LEFT JOIN LATERAL (SELECT 7 AS id FROM {search}) r ON q.m = 1",
        "LEFT JOIN LATERAL (SELECT coalesce(x, q.n) AS id FROM {search} WHERE q.m = 1) r ON true",
    ],
)
def test_what_is_done_after_top_k(db, oracle, joined):
    """In DuckDB the search is a subquery with a LIMIT, which no conjunct enters."""
    ranked = f"""(SELECT *, 1 / (1 + (t.id - q.vec[1]) ** 2) AS _score FROM t
        WHERE q.vec IS NOT NULL ORDER BY _score DESC LIMIT {K})"""
    written = re.sub(
        r"(\{search\}( WHERE _score < 0.9)?) LIMIT", r"\1 ORDER BY _score DESC LIMIT", joined
    )
    # DuckDB's lateral left join takes no condition.
    if left := re.fullmatch(r"LEFT JOIN LATERAL (.*) r ON (.*?)( WHERE [^)]*)?", written):
        inner = f"SELECT * FROM {left[1]} r WHERE {left[2]}"
        written = f"LEFT JOIN LATERAL ({inner}) r ON true {left[3] or ''}"
    expected = oracle.sql(f"SELECT q.n, r.id FROM q {written.format(search=ranked)} ORDER BY 1, 2")
    assert found(db, joined.format(search=SEARCH)) == expected.fetchall()


@pytest.mark.parametrize(
    "condition",
    [
        "r.x IS DISTINCT FROM 3 AND r.tenant = q.tenant",
        "levenshtein(r.name, q.name) < 2",
        "array_has_any(r.tags, q.groups) OR r.x = q.m",
    ],
)
def test_a_where_that_rejects_the_padding_comes_before_top_k(db, oracle, condition):
    joined = f"LEFT JOIN LATERAL {SEARCH} r ON true WHERE {condition}"
    assert found(db, joined) == nearest(oracle, condition)


def test_a_where_on_a_computed_column_of_a_left_join(db, oracle):
    right = f"(SELECT id, coalesce(x, 1) AS y FROM {SEARCH}) r"
    joined = f"LEFT JOIN LATERAL {right} ON true WHERE r.y = q.m"
    assert found(db, joined) == nearest(oracle, "coalesce(r.x, 1) = q.m")


@pytest.mark.parametrize(
    "joined",
    [
        "CROSS JOIN LATERAL {search} r WHERE r.id < 10 / q.m AND q.m > 0",
        "JOIN LATERAL {search} r ON r.id < 10 / q.m AND q.n IN (SELECT 1)",
        ", LATERAL (SELECT id FROM {search} WHERE id < 10 / q.m AND q.m > 0 LIMIT 5) r",
        "LEFT JOIN LATERAL {search} r ON r.id < 10 / q.m AND q.m > 0 WHERE r.id IS NOT NULL",
        "LEFT JOIN LATERAL {search} r ON r.id < 10 / q.m WHERE q.m > 0",
    ],
)
def test_a_left_row_that_is_ruled_out_is_not_searched_for(db, joined):
    db.register("q", queries([1, 2, 3], [9, 0], [float("nan"), 0], m=[0, 2, 0]))
    joined = joined.format(search=SEARCH)
    assert found(db, joined) == [(1, 2), (1, 3), (1, 4)]
    assert "queries=1," in db.sql(f"EXPLAIN ANALYZE SELECT r.id FROM q {joined}")["plan"][0].as_py()


def test_a_conjunct_on_a_table_of_queries_is_pushed_into_its_scan(db):
    query = "SELECT r.id FROM db.t q, LATERAL vector_search('db.t', 'v', q.v, 1) r WHERE q.id = 3"
    assert column(db.sql(query)) == [3]
    assert "filters=[id = 3]" in plans(db, query)[1]


@pytest.mark.parametrize(
    "query",
    [
        "[q.id, 0]::float[]",
        "CAST(ARRAY[id, 0] AS DOUBLE[])",
        "array_concat([q.id], [0])",
        "coalesce(NULL, [q.s.id, 0])",
        "q.s.v",
        "s.v",
        "q.s.deep.v",
        "q.s['v']",
        "q.s.both[2]",
    ],
)
@pytest.mark.parametrize("right", ["{}", "(SELECT id FROM {})"])
def test_forms_of_a_lateral_query(db, query, right):
    vector = [7.0, 0.0]
    inside = {"id": 7, "v": vector, "deep": {"v": vector}, "both": [[0.0, 0.0], vector]}
    db.register("q", pa.table({"id": [7], "s": [inside]}))
    search = right.format(f"vector_search('db.t', 'v', {query}, 1)")
    assert column(db.sql(f"SELECT r.id FROM q CROSS JOIN LATERAL {search} r")) == [7]


def test_explain_shows_each_conjunct_where_it_runs(db):
    joined = f"""LEFT JOIN LATERAL {SEARCH} r ON r.x > 1 AND r.tenant = q.tenant
        AND r.id % 7 = q.m AND q.n > 0 AND r._score > q.budget"""
    for plan in plans(db, f"SELECT r.id FROM q {joined}"):
        assert (
            "join=left, searched_if=[q.n > 0], before_top_k=[x > 1, tenant = q.tenant], "
            "before_top_k_by_row_ids=[id % 7 = q.m], after_top_k=[r._score > q.budget]"
        ) in plan


def test_the_core_gets_one_call_and_datafusion_each_value_once(db):
    def counters(condition):
        query = f"EXPLAIN ANALYZE SELECT r.id FROM q, LATERAL {SEARCH} r WHERE {condition}"
        return re.search(r"queries=(\d+), query_batches=(\d+)", db.sql(query)["plan"][0].as_py())

    assert counters("r.tenant = q.tenant AND r.id <> q.id").groups() == ("6", "1")
    assert counters("r.id % 7 = q.m").groups() == ("6", "5")


def test_more_row_ids_than_are_held_at_once(tmp_path):
    count, asked = 100_000, 90
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(range(count), pa.float32()), 1)
    lakesift.create(tmp_path / "db.db/t", pa.table({"id": range(count), "v": vectors}))
    db = connect(tmp_path)
    db.register("q", queries(*[[0]] * asked))
    joined = "CROSS JOIN LATERAL vector_search('db.t', 'v', q.vec, 1) r WHERE r.id - q.n >= 0"
    assert found(db, joined) == [(n, n) for n in range(asked)]
