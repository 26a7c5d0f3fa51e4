"""hybrid_search: its routes, rankers and scores."""

import json
import os
import subprocess

import pyarrow as pa
import pytest

import lakesift
from sql_support import column, connect, plans, queries, rows
from sql_text_support import (
    OTHER_VECTOR,
    VECTOR,
    assert_found,
    by_vector,
    by_words,
    cheaper_than,
    fuse,
    hybrid_search,
    text_route,
    text_search,
    vector_route,
    warehouse_of_guides,
)
from support import HANG, ROOT, line

NEAR, WINTER = f"[{vector_route()}]", f"[{text_route()}]"
NUMBERS = ", ".join(map(str, VECTOR))
RANKERS = ["rrf", "mrr", "weighted_score"]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return warehouse_of_guides(tmp_path_factory.mktemp("warehouse"))


@pytest.fixture
def db(warehouse):
    return connect(warehouse, **{"lakesift.exact": "true"})


def near(more):
    return f"[{vector_route(', ' + more)}]"


def winter(more):
    return f"[{text_route(', ' + more)}]"


def find(db, source, params=()):
    return db.sql(f"SELECT id, __paimon_search_score FROM {source}", params)


def both(k=10, keep=lambda row: True, vector=VECTOR, text="winter"):
    return fuse([by_vector(vector, k, keep), by_words(text, k, keep)], k)


@pytest.mark.parametrize("ranker", RANKERS)
@pytest.mark.parametrize("where", ["category = 'books'", "reverse(category) = 'skoob'"])
def test_several_routes_under_one_filter(db, ranker, where):
    def keep(row):
        return row["category"] == "books"

    vectors = [vector_route(", 'limit', 80"), vector_route(", 'weight', 0.7", OTHER_VECTOR)]
    texts = [text_route(", 'weight', 2, 'limit', 40"), text_route(query="'tiger lemon'")]
    routes = {
        "_vector_score": by_vector(VECTOR, 80, keep),
        "_vector_score_2": by_vector(OTHER_VECTOR, 15, keep),
        "_text_score": by_words("winter", 40, keep),
        "_text_score_2": by_words("tiger lemon", 15, keep),
    }
    source = hybrid_search(f"[{', '.join(vectors)}]", f"[{', '.join(texts)}]", f"15, '{ranker}'")
    found = db.sql(f"SELECT * FROM {source} WHERE {where}")
    assert found.column_names[4:] == ["content", "__paimon_search_score", "_score", *routes]
    expected = fuse(list(routes.values()), 15, ranker, [1, 0.7, 2, 1])
    assert_found(found.select(["id", "__paimon_search_score"]), expected)
    assert found["_score"] == found["__paimon_search_score"]
    for name, route in routes.items():
        own = [route.get(row) for row in expected]
        assert found[name].to_pylist() == pytest.approx(own, rel=1e-4)
        assert db.sql(f"SELECT {name} FROM {source} WHERE {where}")[name] == found[name]


@pytest.mark.parametrize(
    "routes",
    [
        f"array({vector_route(vector=f'array({NUMBERS})')})",
        f"make_array({vector_route(vector=f'make_array({NUMBERS})')})",
        f"ARRAY[named_struct('query_vector', '{VECTOR}', 'vector_column', 'embedding')]",
        f"[{{'field': 'EMBED' || 'DING', 'query_vector': {[str(x) for x in VECTOR]}}}]",
        f"[struct('embedding' AS field, vector_from_json('{VECTOR}') AS query_vector)]",
        f"array_distinct({NEAR})",
        near("'limit', 5 + 5, 'weight', '1.0', 'options', NULL"),
        near("'options', ''"),
        near("'options', MAP {}"),
        near("'options', map('diskann.l_search', '100')"),
    ],
    ids=range(10),
)
def test_spellings_of_a_route(db, routes):
    assert_found(find(db, hybrid_search(routes, WINTER, "CAST(10 AS INT), ' RRF '")), both())


@pytest.mark.parametrize("none", ["[]", "array()", "make_array()"])
def test_one_route_is_fused_too(db, none):
    assert_found(find(db, hybrid_search(NEAR, none)), fuse([by_vector(VECTOR)]))
    assert_found(find(db, hybrid_search(none, WINTER, "10, ''")), fuse([by_words("winter")]))


def test_an_empty_text_finds_nothing_and_a_null_query_gives_no_rows(db):
    source = hybrid_search(NEAR, f"[{text_route(query='?')}]")
    assert_found(find(db, source, [""]), fuse([by_vector(VECTOR)]))
    assert_found(find(db, source, [None]), {})
    assert_found(find(db, hybrid_search(NEAR, "?"), [[{"column": "content", "query": None}]]), {})
    assert_found(find(db, hybrid_search(f"[{vector_route(vector='NULL')}]", WINTER)), {})


@pytest.mark.parametrize(
    "options",
    [
        "map('ivf.nprobe', '1', 'refine_factor', '2')",
        "map(['ivf.nprobe', 'ivf.rerank-factor'], ['1', '2'])",
        "MAP {'ivf.nprobe': 1, 'fields.embedding.ivf-flat.refine-factor': 2}",
        """'{"ivf.nprobe": "1", "rerank_factor": "2"}'""",
    ],
)
def test_options_take_the_place_of_settings(db, warehouse, options):
    source = hybrid_search(near(f"'options', {options}"), "[]", "40")
    assert "vector(embedding, nprobe=1, refine=2)" in plans(db, f"SELECT id FROM {source}")[1]
    probed = lakesift.open(warehouse / "db.db/full_text").search(VECTOR, 40, nprobe=1)
    assert column(find(db, source)) == column(probed) != list(by_vector(VECTOR, 40))


def test_conditions_on_scores_run_after_top_k(db):
    source = hybrid_search(NEAR, WINTER)
    found = find(db, f"{source} WHERE _text_score IS NOT NULL AND __paimon_search_score < 0.0163")
    by_text = by_words("winter")
    expected = {row: score for row, score in both().items() if row in by_text and score < 0.0163}
    assert len(expected) == 4
    assert_found(found, expected)


def test_parameters(db):
    expected = fuse([by_vector(VECTOR, 30), by_words("piano", 8)], 8, "mrr", [1, 0.3])
    source = """hybrid_search(?, array(named_struct('field', ?, 'query_vector', ?, 'limit', ?)),
        [{'column': 'content', 'query': ?, 'weight': ?}], ?, ?)"""
    params = ["db.full_text", "embedding", VECTOR, 30, "piano", 0.3, 8, "mrr"]
    assert_found(find(db, source, params), expected)

    vectors = [{"field": "embedding", "query_vector": VECTOR, "limit": 30}]
    vectors[0]["options"] = {"ivf.nprobe": 1000}
    texts = [{"column": "content", "query": "piano", "weight": 0.3}]
    texts.append({"column": "category", "query": "piano", "limit": 1, "options": {}})
    assert_found(find(db, hybrid_search("?", "?", "8, 'mrr'"), [vectors, texts]), expected)

    vectors = [{key: "embedding", "query_vector": VECTOR} for key in ("field", "vector_column")]
    assert_found(find(db, hybrid_search("?", "?"), [vectors, []]), fuse([by_vector(VECTOR)] * 2))

    source = hybrid_search(f"[{vector_route(vector='$1')}]", f"[{text_route(query='$2')}]", "$3")
    db.sql(f"PREPARE p AS SELECT id, _score FROM {source}")
    assert_found(db.sql(f"EXECUTE p({VECTOR}, 'piano', 4)"), both(4, text="piano"))


def test_a_query_from_a_subquery(db):
    nearest = next(iter(by_vector(VECTOR)))
    subquery = f"(SELECT embedding FROM db.full_text WHERE id = {nearest})"
    source = hybrid_search(f"[{vector_route(vector=subquery)}]", WINTER)
    assert_found(find(db, source), both(vector=column(db.sql(subquery))[0]))


@pytest.mark.parametrize("condition", ["r.price < q.most", "abs(r.price) - q.most < 0"])
@pytest.mark.parametrize("query", ["q.words", "'piano'"])
def test_a_lateral_join(db, condition, query):
    left = queries(
        VECTOR, None, OTHER_VECTOR, words=["piano", "piano", "tiger"], most=[90, 90, 300]
    )
    db.register("q", left)
    source = hybrid_search(f"[{vector_route(vector='q.vec')}]", f"[{text_route(query=query)}]", 4)
    found = db.sql(f"SELECT n, r.id FROM q LEFT JOIN LATERAL {source} r ON {condition}")
    first = both(4, cheaper_than(90), text="piano")
    text = "tiger" if query == "q.words" else "piano"
    last = both(4, cheaper_than(300), OTHER_VECTOR, text)
    expected = [(0, row) for row in first] + [(1, None)] + [(2, row) for row in last]
    assert sorted(rows(found), key=lambda row: row[0]) == expected


def test_a_lateral_join_with_literal_routes(db):
    db.register("q", pa.table({"most": [90]}))
    found = find(db, f"q, LATERAL {hybrid_search(NEAR, WINTER)} r WHERE r.price < q.most")
    assert_found(found, both(keep=cheaper_than(90)))


def test_explain(db):
    source = hybrid_search(near("'limit', 20"), winter("'weight', 0.5"), "5, 'mrr'")
    query = f"SELECT id, _text_score FROM {source} WHERE price < 50"
    assert (
        "HybridSearchExec: table=db.full_text, snapshot=3, routes=[vector(embedding, limit=20), "
        "text(content, weight=0.5)], ranker=mrr, k=5, exact=true, before_top_k=[price < 50]"
    ) in plans(db, query)[1]
    assert "filter_evaluations=1" in db.sql(f"EXPLAIN ANALYZE {query}")["plan"][0].as_py()


BAD_CALLS = [
    ("[]", "[]", "1", "at least one route"),
    (NEAR, WINTER, "1, 'rrf', 1", "4 or 5 arguments.*not 6"),
    (NEAR, WINTER, "-1", "k must be"),
    (NEAR, WINTER, "1, 'best'", "no ranker 'best'; there are rrf, mrr, weighted_score"),
    (vector_route(), WINTER, "1", "vector routes must be an array"),
    (NEAR, "'winter'", "1", "text routes must be an array"),
    (NEAR, "['winter']", "1", "text route 1 must be named_struct"),
    (WINTER, NEAR, "1", "vector route 1 must have 'field' or 'vector_column'"),
    (NEAR, f"[{text_route()}, {{'column': 'content'}}]", "1", "text route 2 must have 'query'"),
    (NEAR, "[{'column': 'id', 'query': 'a'}]", "1", "no text column 'id'"),
    (NEAR, "[{'column': 1, 'query': 'a'}]", "1", "'column' must be a name"),
    (NEAR, f"[{text_route(query=1)}]", "1", "must be a string"),
    (f"[{vector_route(vector='[]')}]", "[]", "1", "query vector is empty"),
    (near("'vector_column', 'embedding'"), "[]", "1", "gives its field twice"),
    (NEAR, winter("'wieght', 2"), "1", "no key 'wieght'"),
    (NEAR, winter("'limit', 0"), "1", "'limit' must be a whole number from 1, not 0"),
    (NEAR, winter("'limit', 1.5"), "1", "'limit' must be"),
    (NEAR, winter("'weight', 0"), "1", "'weight' must be a finite number above 0"),
    (NEAR, winter("'weight', 'NaN'"), "1", "'weight' must be"),
    (NEAR, winter("'weight', random()"), "1", "'weight' must be a constant"),
    (NEAR, winter("'options', map('a', 'b')"), "1", "takes no options"),
    (near("'options', '{'"), "[]", "1", "'options' must be a map"),
    (near("'options', map('nprobe', '1')"), "[]", "1", "no option 'nprobe'; there are ivf.nprobe"),
    (near("'options', map('ivf.nprobe', '0')"), "[]", "1", "'ivf.nprobe' must be"),
    (near("'options', map('refine_factor', '1', 'refine-factor', '2')"), "[]", "1", "differs"),
]


@pytest.mark.parametrize("call", BAD_CALLS, ids=lambda call: call[-1])
def test_bad_calls(db, call):
    *arguments, message = call
    with pytest.raises(lakesift.InvalidArgument, match=f"hybrid_search.*{message}"):
        find(db, hybrid_search(*arguments))


@pytest.mark.parametrize(
    "source",
    [
        hybrid_search(NEAR, f"array(SELECT {text_route()})"),
        f"{hybrid_search(NEAR, WINTER)} WHERE NOT array_has(ARRAY(SELECT 7), id)",
    ],
)
def test_an_array_of_a_subquery_is_refused_and_not_empty(db, source):
    with pytest.raises(lakesift.InvalidArgument, match="use .SELECT array_agg"):
        db.sql(f"SELECT id FROM {source}")


def test_a_column_with_the_name_of_a_score(tmp_path):
    data = line([1, 2]).append_column("__paimon_search_score", [[7, 8]])
    lakesift.create(tmp_path / "db.db/t", data)
    db = connect(tmp_path)
    source = "vector_search('db.t', 'v', [0, 0], 1) WHERE __paimon_search_score = 8"
    assert rows(find(db, source)) == [(2, 8)]
    with pytest.raises(lakesift.InvalidArgument, match="__paimon_search_score, which db.t already"):
        find(db, "hybrid_search('db.t', [], [{'column': 'tag', 'query': 'odd'}], 1)")


def test_paimon_rust_gives_the_same_rows(db, warehouse):
    python = os.environ.get("LAKESIFT_PEERS_PYTHON")
    if not python:
        pytest.skip("LAKESIFT_PEERS_PYTHON does not name a Python that has pypaimon-rust")
    vectors = near("'limit', 200, 'weight', 1.5, 'options', map('ivf.nprobe', '1000')")
    # The limit falls between two scores, since paimon-rust cuts a tie its own way.
    texts = winter("'limit', 9")
    sources = [hybrid_search(vectors, texts, f"12, '{ranker}'") for ranker in RANKERS]
    statements = [f"SELECT id, __paimon_search_score FROM {source}" for source in sources]
    statements.append(f"SELECT id, price FROM {text_search(k=9)}")
    command = [python, ROOT / "tests/peers/paimon_rust_sql.py", warehouse, *statements]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
    for statement, theirs in zip(statements, json.loads(done.stdout), strict=True):
        assert dict(rows(db.sql(statement))) == pytest.approx(dict(theirs), rel=1e-4)
