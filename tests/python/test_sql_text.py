"""full_text_search, and what it shares with hybrid_search."""

import json
import re

import pyarrow as pa
import pytest

import lakesift
from sql_support import column, connect, lakesift_sql, plans, rows, shell
from sql_text_support import (
    CASES,
    ROWS,
    assert_found,
    by_words,
    cheaper_than,
    fuse,
    text_search,
    warehouse_of_guides,
)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return warehouse_of_guides(tmp_path_factory.mktemp("warehouse"))


@pytest.fixture
def db(warehouse):
    return connect(warehouse)


@pytest.mark.parametrize("form", ["literal", "computed", "lateral", "view", "row_ids"])
@pytest.mark.parametrize("case", CASES["text_cases"], ids=lambda case: case["text"])
def test_the_guides_cases(db, case, form):
    text, k, where = case["text"], case["k"], case["where"] or "true"
    source = text_search(f"(SELECT upper('{text}'))" if form == "computed" else f"'{text}'", k)
    if form == "lateral":
        db.register("q", pa.table({"words": [text]}))
        source = f"q CROSS JOIN LATERAL {text_search('q.words', k)} r"
    if form == "row_ids":
        where = f"({where}) OR id % 2 = 2"
    query = f"SELECT id, _score FROM {source} WHERE {where}"
    if form == "view":
        db.sql(f"CREATE VIEW found AS {query}")
        query = "SELECT * FROM found"
    found = dict(rows(db.sql(query)))
    # A case also lists the rows that tie with its last.
    expected = dict(zip(case["ids"], case["scores"], strict=True))
    assert list(found.values()) == pytest.approx(case["scores"][:k], rel=1e-5)
    assert found == pytest.approx({row: expected[row] for row in found}, rel=1e-5)


def test_star_is_the_columns_then_the_score(db):
    found = db.sql(f"SELECT * FROM {text_search(k=1)}")
    ((best, score),) = by_words("winter", 1).items()
    row = next(row for row in ROWS if row["id"] == best)
    assert found.to_pylist() == [row | {"_score": pytest.approx(score, rel=1e-5)}]
    assert found.column_names[-1] == "_score"
    assert column(db.sql(f"SELECT count(*) FROM {text_search(k=7)}")) == [7]


@pytest.mark.parametrize(
    ("where", "keep"),
    [
        ("price < 100", cheaper_than(100)),
        ("id % 7 = 1", lambda row: row["id"] % 7 == 1),
        ("content LIKE '%tiger%'", lambda row: "tiger" in row["content"]),
        ("id IN (SELECT id FROM db.full_text WHERE price < 400)", cheaper_than(400)),
        ("false", lambda row: False),
    ],
)
def test_where_runs_before_top_k(db, where, keep):
    for source in (text_search(k=5), f"(SELECT * FROM {text_search(k=5)}) r"):
        found = db.sql(f"SELECT id, _score FROM {source} WHERE {where}")
        assert_found(found, by_words("winter", 5, keep))


def test_a_condition_on_the_score_runs_after_top_k(db):
    found = db.sql(f"SELECT id, _score FROM {text_search()} WHERE _score < 4")
    assert_found(found, {row: score for row, score in by_words("winter").items() if score < 4})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ""),
        ('{"match": {"query": "winter", "operator": "tiger"}}', "winter tiger"),
        ('+winter -tiger* "(', "winter tiger"),
        ("winter') --", "winter"),
        ("winter\0tiger", "winter tiger"),
        ("[0.5]", ""),
        (None, ""),
    ],
)
def test_a_query_is_plain_text(db, text, words):
    assert_found(db.sql(f"SELECT id, _score FROM {text_search('?')}", [text]), by_words(words))


def test_parameters(db):
    expected = by_words("piano", 3, lambda row: row["category"] == "books")
    query = "SELECT id, _score FROM full_text_search($1, $2, $3, $4) WHERE category = $5"
    assert_found(db.sql(query, ["db.full_text", "CONTENT", "piano", 3, "books"]), expected)
    db.sql(f"PREPARE p AS SELECT id, _score FROM {text_search('$1', '$2')} WHERE category = $3")
    assert_found(db.sql("EXECUTE p('piano', 3, 'books')"), expected)
    with pytest.raises(lakesift.InvalidArgument, match="full_text_search: .* a string, not Int64"):
        db.sql("EXECUTE p(1, 3, 'books')")


@pytest.mark.parametrize(
    "condition", ["r.category = q.kind", "levenshtein(r.category, q.kind) = 0"]
)
@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int32(), pa.string())])
def test_a_lateral_join_has_a_filter_for_each_query(db, condition, kind):
    texts = ["winter", None, "piano rocket", "nothing", "winter"]
    kinds = ["books", "books", "tools", "books", "none"]
    db.register("q", pa.table({"n": range(5), "words": pa.array(texts, kind), "kind": kinds}))
    found = db.sql(
        f"SELECT n, r.id FROM q LEFT JOIN LATERAL {text_search('q.words', 3)} r ON {condition}"
    )
    expected = []
    for n, (text, category) in enumerate(zip(texts, kinds, strict=True)):
        ids = by_words(text or "", 3, lambda row, category=category: row["category"] == category)
        expected += [(n, row) for row in ids or [None]]
    assert sorted(rows(found), key=lambda row: row[0]) == expected


def test_recall_settings_do_not_concern_text(db):
    db.sql("SET 'paimon.ivf.nprobe' = '1'")
    assert_found(db.sql(f"SELECT id, _score FROM {text_search()}"), by_words("winter"))


def test_explain(db):
    query = f"SELECT id FROM {text_search()} WHERE price < 50 AND id % 2 = 1 AND _score > 1"
    logical, physical = plans(db, query)
    assert "FullTextSearch: table=db.full_text, snapshot=3, column=content, k=10" in logical
    assert "FullTextSearchExec: " in physical
    assert "before_top_k=[price < 50], before_top_k_by_row_ids=[id % 2 = 1]" in physical
    assert re.search(r"after_top_k=\[full_text_search._score > 1", physical)
    analyzed = db.sql(f"EXPLAIN ANALYZE SELECT id FROM {text_search()} WHERE price < 50")
    assert "filter_evaluations=1" in analyzed["plan"][0].as_py()


def test_the_shell(warehouse):
    done = shell(warehouse, "--format", "jsonl", "-c", f"SELECT id FROM {text_search()}")
    assert [json.loads(row)["id"] for row in done.stdout.splitlines()] == list(by_words("winter"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("full_text_search('db.full_text', 'content', 'a')", "takes 4 arguments.*not 3"),
        ("full_text_search('db.nope', 'content', 'a', 1)", "no table 'db.nope'"),
        (
            "full_text_search('db.full_text', 'price', 'a', 1)",
            r"no text column 'price'; it has \[category, content\]",
        ),
        (text_search("5"), "must be a string, but 5 is Int64"),
        (text_search("[1, 2]"), "must be a string"),
        (text_search(k=0), "k must be.*not 0"),
        (text_search(k="'3'"), "k must be"),
        (f"{text_search()} WITH ORDINALITY", "WITH ORDINALITY"),
        (f"q, LATERAL (SELECT max(id) FROM {text_search('words')})", "Aggregate"),
        (f"q WHERE 1 IN (SELECT id FROM {text_search('words')})", "correlated"),
    ],
)
def test_bad_calls(db, source, message):
    db.register("q", pa.table({"words": ["winter"]}))
    with pytest.raises(lakesift.InvalidArgument, match=f"full_text_search.*{message}"):
        db.sql(f"SELECT * FROM {source}")


def test_a_partitioned_grown_table_on_s3_and_in_a_catalog(minio, catalog):
    """Texts are equally long, and half of each file has the word, so its count ranks them."""
    counts = {i: 1 + n * 7 % 30 for n, i in enumerate(i for i in range(60) if i % 4 < 2)}

    def part(first):
        numbers = range(first, first + 12)
        texts = ["rain " * counts.get(i, 0) + "sun " * (32 - counts.get(i, 0)) for i in numbers]
        vectors = pa.array([[i, 0] for i in numbers], pa.list_(pa.float32()))
        return pa.table({"id": numbers, "odd": [i % 2 for i in numbers], "v": vectors, "t": texts})

    minio.files.create_dir("sql-text")
    uri = "s3://sql-text/db.db/t"
    table = lakesift.create(uri, part(0), partition_by=["odd"], storage=minio.storage)
    for first in (12, 24, 36):
        table.append(part(first))
    indexed = table.create_index("t", kind="full-text")
    table.append(part(48))
    table.delete("id % 12 IN (0, 2)")  # One row with the word, and one without, of each commit.
    catalog.add("db.t", uri, minio)

    text = "full_text_search('db.t', 't', 'rain', 6)"
    hybrid = """hybrid_search('db.t', [{'field': 'v', 'query_vector': [100, 0]}],
        [{'column': 't', 'query': 'rain', 'weight': 1.5}], 6)"""

    def check(db, live):
        for where, step in [("true", 1), ("odd = 0", 2), ("id % 3 = 0", 3)]:
            allowed = [i for i in live if i % step == 0]
            rainy = sorted((i for i in allowed if i in counts), key=counts.get, reverse=True)[:6]
            assert column(db.sql(f"SELECT id FROM {text} WHERE {where}")) == rainy
            routes = [dict.fromkeys(ranking, 1) for ranking in (allowed[::-1][:6], rainy)]
            found = db.sql(f"SELECT id, _score FROM {hybrid} WHERE {where}")
            assert_found(found, fuse(routes, 6, weights=[1, 1.5], places=range(60)))

    for arguments in ({"warehouse": "s3://sql-text"}, {"catalog": catalog.options}):
        db = lakesift_sql.connect(**arguments, storage=minio.storage)
        check(db, [i for i in range(60) if i % 12 not in (0, 2)])
        db.sql(f"SET 'paimon.scan.snapshot-id' = '{indexed}'")
        check(db, range(48))
