"""Python's arguments for searches by keywords. This file also runs on the wheel."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakesift
from support import ids, nearest
from text_guide import (
    BEST,
    FILTERED,
    NEAREST,
    PATH,
    ROW,
    ROWS,
    SCORES,
    VECTOR,
    K,
    fused,
    ids_by_query,
    scores_by_id,
)

BATCH = ["piano rocket", "", "winter"]


@pytest.fixture(scope="module")
def table():
    return lakesift.open(PATH)


@pytest.mark.parametrize("form", [str, np.str_, np.array, pa.scalar])
def test_one_text(table, form):
    found = table.search(k=K, text=form("winter"), select=["id"])
    assert found.column_names == ["id", "_score"]
    assert ids(found) == BEST["winter"]
    assert found["_score"].to_pylist() == pytest.approx(SCORES["winter"])


BATCHES = {
    "list": list,
    "tuple": tuple,
    "generator": iter,
    "numpy": np.array,
    "numpy objects": lambda texts: np.array(texts, object),
    "pandas": lambda texts: pd.Series(texts, index=[7, 5, 3]),
    "pandas objects": lambda texts: pd.Series(texts, dtype=object),
    "pandas categories": lambda texts: pd.Series(texts, dtype="category"),
    "pandas index": pd.Index,
    "arrow": pa.array,
    "arrow large": lambda texts: pa.array(texts, pa.large_string()),
    "arrow views": lambda texts: pa.array(texts, pa.string_view()),
    "arrow dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "arrow chunks": lambda texts: pa.chunked_array([texts[:1], texts[1:]]),
    "arrow scalars": lambda texts: list(pa.array(texts)),
}


@pytest.mark.parametrize("form", BATCHES)
def test_a_batch(table, form):
    found = table.search(k=K, text=BATCHES[form](BATCH)).to_pylist()
    assert ids_by_query(found, 3) == [BEST["piano rocket"], [], BEST["winter"]]


@pytest.mark.parametrize("texts", [[], ["winter"]])
def test_a_short_batch_is_still_a_batch(table, texts):
    found = table.search(k=K, text=texts, select=["id"])
    assert found.column_names == ["_query", "id", "_score"]
    assert len(found) == K * len(texts)


@pytest.mark.parametrize(
    "text", ["\0winter", "winter\0\0", "\ud800winter\udfff", "-winter", '+("winter*', "winter 🌨"]
)
def test_any_str_is_a_query(table, text):
    assert ids(table.search(k=K, text=text)) == BEST["winter"]
    for batch in ([text], pd.Series([text], dtype=object)):
        assert ids(table.search(k=K, text=batch)) == BEST["winter"]
    assert table.explain(k=K, text=text, analyze=True).to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": b"winter"}, "text must be a str, or a sequence of them for a batch, not bytes"),
        ({"text": 7}, "text must be a str, or .* not int"),
        ({"text": {"winter"}}, "text must be a str, or .* not set"),
        ({"text": {"a": "winter"}}, "text must be a str, or .* not dict"),
        ({"text": ["winter", None]}, r"text\[1\] must be a str, not NoneType"),
        ({"text": pa.array(["winter", None])}, r"text\[1\] must be a str, not NoneType"),
        ({"text": pd.Series(["winter", None])}, r"text\[1\] must be a str"),
        ({"text": ["winter", b"lake"]}, r"text\[1\] must be a str, not bytes"),
        ({"text": np.arange(2)}, r"text\[0\] must be a str, not int"),
        ({"text": np.array([["winter"]])}, r"text\[0\] must be a str, not ndarray"),
        ({"text": pd.DataFrame({"winter": ["lake"]})}, "one column of a table, not DataFrame"),
        ({"text": pa.table({"winter": ["lake"]})}, "one column of a table, not Table"),
        ({"text_column": 1}, "text_column must be a str, not int"),
        ({"fusion": None}, "fusion must be a str, not NoneType"),
        ({"weights": 0.5}, r"weights must be a pair \(vector, text\), .* not float"),
        ({"weights": "12"}, "weights must be a pair .* not str"),
        ({"weights": {1, 2}}, "weights must be a pair .* not set"),
        ({"weights": (1, "2")}, "each of weights must be a float, not str"),
        ({"weights": {"text": None}}, "each of weights must be a float, not NoneType"),
        ({"query": "winter", "text": None}, "not str; keywords go in text="),
        ({"query": None, "text": None}, "without text and without similar_to, query must be"),
    ],
)
@pytest.mark.parametrize("call", ["search", "explain"])
def test_wrong_types(table, call, arguments, message):
    with pytest.raises(TypeError, match=message) as caught:
        getattr(table, call)(**{"query": VECTOR, "text": "winter"} | arguments)
    assert isinstance(caught.value, lakesift.InvalidArgument)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fusion": "sum"}, "rrf, mrr"),
        ({"weights": (1, 2, 3)}, r"two values, \(vector, text\), not 3"),
        ({"weights": {"vectors": 1}}, "has the key 'vectors'; use 'vector' and 'text'"),
        ({"weights": (1, float("nan"))}, "weight"),
        ({"text_column": "price"}, "price"),
        ({"text": ["winter", "lake"]}, "2"),
        ({"query": []}, "query is empty"),
        ({"query": np.zeros(0, np.float32)}, "query is empty"),
    ],
)
def test_wrong_values(table, arguments, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        table.search(**{"query": VECTOR, "text": "winter"} | arguments)


@pytest.mark.parametrize(
    ("arguments", "constant", "weights"),
    [
        ({}, 60, (1, 1)),
        ({"fusion": "mrr"}, 0, (1, 1)),
        ({"weights": (3, 0.5)}, 60, (3, 0.5)),
        ({"weights": np.array([0.5, 3], np.float32)}, 60, (0.5, 3)),
        ({"weights": {"text": 3, "vector": 0.5}}, 60, (0.5, 3)),
        ({"weights": {"text": 3}}, 60, (1, 3)),
        ({"weights": pd.Series({"text": 3, "vector": 0.5})}, 60, (0.5, 3)),
    ],
)
def test_fusion_and_weights(table, arguments, constant, weights):
    found = table.search(VECTOR, K, text="winter", exact=True, **arguments)
    assert scores_by_id(found.to_pylist()) == pytest.approx(fused("winter", constant, weights))


def test_a_routes_score_is_null_where_it_did_not_find_the_row(table):
    select = ["id", "_text_score", "_vector_score", "_distance"]
    found = table.search(VECTOR, K, text="winter", exact=True, select=select)
    found.validate(full=True)
    assert ids(found) == list(fused("winter"))
    by_text = dict(zip(BEST["winter"], SCORES["winter"], strict=True))
    assert found["_text_score"].to_pylist() == pytest.approx(list(map(by_text.get, ids(found))))
    for name in select[1:]:
        assert found[name].null_count > 0 and found.field(name).nullable
    for name in select[2:]:
        assert found[name].is_valid().to_pylist() == [key in NEAREST for key in ids(found)]


def test_with_similar_to(table):
    found = table.search(
        k=K, similar_to="id = ?", params=[ROW["id"]], text="piano rocket", exact=True
    )
    others = nearest(dict(enumerate(ROWS)), VECTOR, K, lambda row: row is not ROW)
    expected = fused("piano rocket", by_vector=others)
    assert scores_by_id(found.to_pylist()) == pytest.approx(expected)


def test_with_a_prepared_filter(table):
    found = table.search(k=K, text=FILTERED["text"], where=table.prepare(FILTERED["where"]))
    assert ids(found) == FILTERED["ids"][:K]


def test_text_column(table):
    books = [row["id"] for row in ROWS if row["category"] == "books"]
    assert ids(table.search(k=K, text="books", text_column="category")) == books[:K]
    assert ids(table.search(k=K, text="books")) == []
