"""Short texts with vectors, and BM25 and fusion in plain Python as their oracle."""

import collections
import itertools
import math

import numpy as np
import pyarrow as pa
import pytest

import lakesift

ROWS = 3000
# The default tokenizer leaves such words as they are, and keeps lengths below 40 exactly.
WORDS = np.array([f"w{n}" for n in range(400)])
_random = np.random.default_rng(19)
_shares = 1 / np.arange(1, len(WORDS) + 1)


def _text(fewest, most):
    size = _random.integers(fewest, most + 1)
    return " ".join(_random.choice(WORDS, size, p=_shares / _shares.sum()))


TEXTS = [None if n % 97 == 5 else "" if n % 89 == 7 else _text(1, 12) for n in range(ROWS)]
VECTORS = _random.normal(size=(ROWS, 8)).astype(np.float32)
ID = np.arange(ROWS)
PRICE = _random.integers(0, 100, ROWS)
DOC = _random.integers(0, 300, ROWS)
PART = ID // 100 % 3
ASKED = ["w0", "w1 w0", "w99", "w7 w7", "unknown w12", *(_text(1, 6) for _ in range(15))]
QUERIES = _random.normal(size=(len(ASKED), 8)).astype(np.float32)
EVERY_ROW = np.ones(ROWS, bool)
DELETED = ID % 13 == 4
FILTERS = {
    None: EVERY_ROW,
    "price > 3": PRICE > 3,
    "price < 30": PRICE < 30,
    "price = 7": PRICE == 7,
    "part = 2 AND price < 50": (PART == 2) & (PRICE < 50),
    "id >= 2990": ID >= 2990,
    "price < 0": PRICE < 0,
}


def rows(numbers):
    numbers = np.asarray(numbers)
    return pa.table(
        {
            "id": numbers,
            "part": PART[numbers],
            "price": PRICE[numbers],
            "doc": DOC[numbers],
            "body": pa.array([TEXTS[n] for n in numbers], pa.string()),
            "v": pa.FixedSizeListArray.from_arrays(VECTORS[numbers].ravel(), 8),
        }
    )


def bm25(texts, asked):
    """The scores of the rows of {id: text} that have any word, by those rows' statistics."""
    words = {row: text.split() for row, text in texts.items() if text is not None}
    mean_length = sum(map(len, words.values())) / len(words)
    scores = collections.Counter()
    for word in asked.split():
        counts = {row: its.count(word) for row, its in words.items() if word in its}
        rarity = math.log(1 + (len(words) - len(counts) + 0.5) / (len(counts) + 0.5))
        for row, count in counts.items():
            damping = 1.2 * (0.25 + 0.75 * len(words[row]) / mean_length)
            scores[row] += rarity * count * 2.2 / (count + damping)
    return dict(scores)


class Articles:
    """A table, with the sets of rows that share their statistics."""

    def __init__(self, table, corpora, live):
        self.table, self.live = table, live
        self._corpora = [{n: TEXTS[n] for n in np.flatnonzero(one).tolist()} for one in corpora]
        self._scores = {}
        listed = table.scan(select=["id", "_ROW_ID"]).read_all().to_pydict()
        self.row_id = dict(zip(listed["id"], listed["_ROW_ID"], strict=True))

    def ranked(self, scores, allowed):
        """(id, score), best first. Scores that differ only by rounding tie, and go by row id."""
        kept = [(row, score) for row, score in scores.items() if allowed[row] and self.live[row]]
        return sorted(kept, key=lambda one: (-round(one[1], 9), self.row_id[one[0]]))

    def by_text(self, asked, allowed=EVERY_ROW):
        if asked not in self._scores:
            self._scores[asked] = dict(
                itertools.chain.from_iterable(bm25(one, asked).items() for one in self._corpora)
            )
        return self.ranked(self._scores[asked], allowed)

    def by_vector(self, query, allowed=EVERY_ROW):
        distances = np.square(VECTORS.astype(np.float64) - query).sum(axis=1)
        return self.ranked(dict(enumerate((1 / (1 + distances)).tolist())), allowed)

    def fused(self, rankings, fusion="rrf", weights=(1, 1)):
        scores = collections.Counter()
        for ranking, weight in zip(rankings, weights, strict=True):
            for rank, (row, score) in enumerate(ranking, start=1):
                best, worst = ranking[0][1], ranking[-1][1]
                scaled = (score - worst) / (best - worst) if best - worst > 1e-9 else 1
                share = {"rrf": 1 / (60 + rank), "mrr": 1 / rank, "weighted_score": scaled}
                scores[row] += weight * share[fusion]
        return self.ranked(scores, EVERY_ROW)


def grouped(ranking, count, size):
    groups = {}
    for row, score in ranking:
        groups.setdefault(DOC[row], []).append((row, score))
    return [row for group in list(groups.values())[:count] for row in group[:size]]


def scored(result):
    return list(zip(result["id"].to_pylist(), result["_score"].to_pylist(), strict=True))


def by_query(result, count):
    lists = [[] for _ in range(count)]
    for query, row in zip(result["_query"].to_pylist(), scored(result), strict=True):
        lists[query].append(row)
    return lists


def assert_same(found, expected):
    assert [row for row, _ in found] == [row for row, _ in expected]
    assert [s for _, s in found] == pytest.approx([s for _, s in expected], rel=1e-4, abs=1e-5)


def write(shape, path, storage=None):
    if shape == "no index":
        table = lakesift.create(path, rows(range(2500)))
        table.append(rows(range(2500, ROWS)))
        table.delete("id % 13 = 4")
        return Articles(table, [~DELETED], ~DELETED)
    if shape == "one file":
        table = lakesift.create(path, rows(range(ROWS)))
        table.create_index("v")
        table.create_index("body", "full-text")
        return Articles(table, [EVERY_ROW], EVERY_ROW)
    # Partitioned, and grown by commits: three files with statistics of their own, then a tiny one
    # and unindexed rows, which join the largest. Files keep counting their deleted rows.
    table = lakesift.create(path, rows(range(2800)), partition_by=["part"], storage=storage)
    table.create_index("v")
    table.create_index("body", "full-text")
    table.append(rows(range(2800, 2820)))
    table.create_index("body", "full-text")
    for first in range(2820, ROWS, 60):
        table.append(rows(range(first, first + 60)))
    table.delete("id % 13 = 4")
    files = [(part == PART) & (ID < 2800) for part in range(3)]
    files[0] |= (ID >= 2800) & ~DELETED
    return Articles(table, files, ~DELETED)
