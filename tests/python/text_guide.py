"""What searches of the guide table `full_text` should find, by its cases and by brute force."""

import json

import pyarrow.parquet as pq

from support import GUIDES, nearest

PATH = GUIDES / "full_text"
K = 5  # No two of a case's first five scores tie, nor the fifth and the sixth.
_CASES = json.loads((GUIDES / "full_text.cases.json").read_text())
BEST = {case["text"]: case["ids"][:K] for case in _CASES["text_cases"] if not case["where"]}
SCORES = {case["text"]: case["scores"][:K] for case in _CASES["text_cases"] if not case["where"]}
FILTERED = next(case for case in _CASES["text_cases"] if case["where"])
ROWS = pq.read_table(next(PATH.glob("bucket-0/*.parquet"))).to_pylist()
# Both routes of a search for "winter" find this row.
ROW = next(row for row in ROWS if row["id"] == BEST["winter"][2])
VECTOR = ROW["embedding"]
NEAREST = nearest(dict(enumerate(ROWS)), VECTOR, K)


def fused(text, constant=60, weights=(1, 1), by_vector=NEAREST):
    """The best scores by id. The constant is 60 for rrf, and 0 for mrr. Ties go by row id."""
    scores = {}
    for weight, ranking in zip(weights, (by_vector, BEST[text]), strict=True):
        for rank, key in enumerate(ranking, start=1):
            scores[key] = scores.get(key, 0) + weight / (constant + rank)
    in_order = (row["id"] for row in ROWS if row["id"] in scores)
    return {key: scores[key] for key in sorted(in_order, key=lambda key: -scores[key])[:K]}


def scores_by_id(rows):
    return {row["id"]: row["_score"] for row in rows}


def ids_by_query(rows, count):
    return [[row["id"] for row in rows if row["_query"] == query] for query in range(count)]
