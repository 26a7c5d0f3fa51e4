"""Clustered rows for the tests of what reads cost, with numpy as their oracle."""

import itertools

import numpy as np
import pyarrow as pa

import lakesift

ROWS = 120_000
DIMENSION = 64
PARTITIONS = 24
DELAY = 0.1  # Of each request through the proxy, which is far more than its own slowness.

_random = np.random.default_rng(14)
_centres = _random.normal(size=(200, DIMENSION)).astype(np.float32)
CLUSTER = _random.integers(0, len(_centres), ROWS)
VECTORS = _centres[CLUSTER] + 0.5 * _random.normal(size=(ROWS, DIMENSION)).astype(np.float32)
PRICE = _random.permutation(ROWS) // 10  # Ten rows have each.
PART = np.arange(ROWS) % PARTITIONS
QUERIES = _centres[:100] + 0.5 * _random.normal(size=(100, DIMENSION)).astype(np.float32)
EVERY_ROW = np.ones(ROWS, bool)
FILTERS = {
    "none": (None, EVERY_ROW),
    "tenth": (f"price < {ROWS // 100}", PRICE < ROWS // 100),
    "ten rows": ("price = 4242", PRICE == 4242),
}


def rows(numbers, **more):
    numbers = np.asarray(numbers)
    columns = {"id": numbers, "price": PRICE[numbers], "cluster": CLUSTER[numbers]}
    vectors = pa.FixedSizeListArray.from_arrays(VECTORS[numbers].ravel(), DIMENSION)
    return pa.table(columns | {"part": PART[numbers], "v": vectors} | more)


def nearest(query, allowed, k=10):
    numbers = np.flatnonzero(allowed)
    distances = np.square(VECTORS[numbers] - query).sum(axis=1)
    return numbers[np.argsort(distances, kind="stable")[:k]].tolist()


def recall(answers, queries, allowed):
    """Also checks that each answer has enough rows, and only allowed ones."""
    hits = wanted = 0
    for found, query in zip(answers, queries, strict=True):
        best = nearest(query, allowed)
        assert allowed[found].all() and len(set(found)) == len(best)
        hits, wanted = hits + len({*found} & {*best}), wanted + len(best)
    return hits / wanted


def write_at_once(path):
    """Returns which rows are live."""
    table = lakesift.create(path, rows(range(ROWS)))
    table.create_index("v")
    table.create_index("price", "btree")
    return EVERY_ROW


def grow(path):
    """Partitioned, by several commits and builds, with deleted and unindexed rows."""
    ends = [80_000, 110_000, 119_000, 119_900, ROWS]
    table = lakesift.create(path, rows(range(ends[0])), partition_by=["part"])
    for begin, end in itertools.pairwise(ends):
        table.create_index("v")
        table.create_index("price", "btree")
        table.append(rows(range(begin, end)))
    table.delete("price >= 100 AND price < 110")
    return (PRICE < 100) | (PRICE >= 110)


def forget():
    """Empties the memory cache, as in a new process."""
    size = lakesift.configure()["cache_bytes"]
    lakesift.configure(cache_bytes=0)
    lakesift.configure(cache_bytes=size)
