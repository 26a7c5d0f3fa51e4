"""The guide's table with a full-text index, and an oracle for searches of it."""

import json
import math
from collections import Counter

import numpy as np
import pyarrow.parquet as pq

from support import GUIDES

CASES = json.loads((GUIDES / "full_text.cases.json").read_text())
VECTOR, OTHER_VECTOR = (case["vector"] for case in CASES["cases"][:2])
# In the order of their row ids, by which ties are settled.
ROWS = pq.read_table(next((GUIDES / "full_text/bucket-0").iterdir())).to_pylist()
_PLACES = {row["id"]: place for place, row in enumerate(ROWS)}
_WORDS = [Counter(row["content"].split()) for row in ROWS]
_LENGTHS = np.array([words.total() for words in _WORDS])
_VECTORS = np.array([row["embedding"] for row in ROWS])


def warehouse_of_guides(folder):
    (folder / "db.db").symlink_to(GUIDES)
    return folder


def text_search(query="'winter'", k=10):
    return f"full_text_search('db.full_text', 'content', {query}, {k})"


def hybrid_search(vector_routes, text_routes, rest="10"):
    return f"hybrid_search('db.full_text', {vector_routes}, {text_routes}, {rest})"


def vector_route(more="", vector=VECTOR):
    return f"named_struct('field', 'embedding', 'query_vector', {vector}{more})"


def text_route(more="", query="'winter'"):
    return f"named_struct('column', 'content', 'query', {query}{more})"


def cheaper_than(price):
    return lambda row: row["price"] is not None and row["price"] < price


def best(scores, k, places=_PLACES):
    """Like the functions below, it gives a score for each id, best first."""
    return dict(sorted(scores.items(), key=lambda item: (-round(item[1], 9), places[item[0]]))[:k])


def by_words(text, k=10, keep=lambda row: True):
    """BM25. No two words of the table have one stem, and none is a stop word."""
    scores = np.zeros(len(ROWS))
    for word in text.split():
        counts = np.array([words[word] for words in _WORDS])
        holders = np.count_nonzero(counts)
        idf = math.log(1 + (len(ROWS) - holders + 0.5) / (holders + 0.5))
        scores += idf * counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * _LENGTHS / _LENGTHS.mean()))
    return best({r["id"]: s for r, s in zip(ROWS, scores, strict=True) if s and keep(r)}, k)


def by_vector(vector, k=10, keep=lambda row: True):
    scores = 1 / (1 + ((_VECTORS - vector) ** 2).sum(axis=1))
    return best({r["id"]: s for r, s in zip(ROWS, scores, strict=True) if keep(r)}, k)


def fuse(routes, k=10, ranker="rrf", weights=None, places=_PLACES):
    fused = Counter()
    for route, weight in zip(routes, weights or [1] * len(routes), strict=True):
        low, high = min(route.values(), default=0), max(route.values(), default=0)
        for rank, (row, score) in enumerate(route.items(), 1):
            scaled = (score - low) / (high - low) if high > low else 1
            gains = {"rrf": 1 / (60 + rank), "mrr": 1 / rank, "weighted_score": scaled}
            fused[row] += weight * gains[ranker]
    return best(fused, k, places)


def assert_found(result, expected):
    """`result` has the ids, and then the scores."""
    assert result.column(0).to_pylist() == list(expected)
    scores = result.column(1).to_numpy()
    np.testing.assert_allclose(scores, list(expected.values()), rtol=1e-4, atol=1e-6)
