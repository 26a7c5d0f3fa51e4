"""What the Ray tests share."""

import sys
import time
from unittest import mock

import numpy as np
import pyarrow as pa

import lakesift
from support import HANG, ROOT

sys.path.append(str(ROOT / "tools"))
from local_ray import local_cluster

__all__ = ["local_cluster"]

INDEXED = 4000
ROWS = 4300
SHARDS = {"global-index.row-count-per-shard": 500}
_random = np.random.default_rng(7)
VECTORS = _random.normal(size=(ROWS, 8)).astype(np.float32)
VECTORS[[701, 2100, 3900, 4200]] = VECTORS[5]  # Ties, in different shards and in the raw rows.
PRICES = _random.integers(0, 1000, ROWS)
QUERIES = _random.normal(size=(200, 8)).astype(np.float32)
LIVE = np.arange(ROWS) % 17 != 3


def rows(begin, end):
    numbers = np.arange(begin, end)
    return pa.table(
        {
            "id": numbers,
            "price": PRICES[numbers],
            "name": [f"item {n}" for n in numbers],
            "v": pa.FixedSizeListArray.from_arrays(VECTORS[numbers].ravel(), 8),
        }
    )


def make_shop(path, *kinds, executor=None, storage=None):
    """Vector shards of 500 rows, BTree shards of 1,500, then raw rows and deletions."""
    table = lakesift.create(path, rows(0, INDEXED), storage=storage)
    for kind in kinds:
        table.create_index("v", kind, options=SHARDS | {f"{kind}.nlist": 16}, executor=executor)
    table.create_index(
        "price", "btree", options={"global-index.row-count-per-shard": 1500}, executor=executor
    )
    table.append(rows(INDEXED, ROWS))
    table.delete(f"id IN ({', '.join(map(str, np.flatnonzero(~LIVE)))})")
    return table


def brute_force(query, k, keep=True):
    allowed = np.flatnonzero(LIVE & keep)
    distances = np.square(VECTORS[allowed].astype(np.float64) - query).sum(axis=1)
    return allowed[np.argsort(distances, kind="stable")[:k]].tolist()


def hooked(hook, **options):
    """An executor whose workers run each task by `hook(serve)`. The hook must be a closure."""

    def serve(*arguments):
        from lakesift._ray_scheduler import _serve

        return hook(lambda: _serve(*arguments))

    with mock.patch("lakesift._ray_scheduler._serve", serve):
        return lakesift.RayExecutor(**options)


def wait_for(condition):
    deadline = time.monotonic() + HANG
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
