"""The recall promise, against numpy, on data of several shapes under several kinds of filter."""

import json
import os
import subprocess
import time

import numpy as np
import pyarrow as pa
import pytest

import lakesift

ROWS = 60_000
QUERIES = 400
TARGETS = (0.9, 0.95, 0.99)


def clustered(rng, count):
    centres = np.random.default_rng(1).normal(size=(150, 24))
    return centres[rng.integers(0, 150, count)] + 0.6 * rng.normal(size=(count, 24))


def uniform(rng, count):
    return rng.random((count, 12))


def heavy_tailed(rng, count):
    return clustered(rng, count) * rng.lognormal(sigma=0.8, size=(count, 1))


def duplicates(rng, count):
    distinct = clustered(np.random.default_rng(2), 3000)
    return distinct[np.minimum(rng.geometric(0.001, count), 3000) - 1]


ONE_SHARD = {"ivf-flat.nlist": "256"}
SHARDS = {"ivf-flat.nlist": "128", "global-index.row-count-per-shard": "20000"}
SHAPES = {
    "clustered": (clustered, "l2", "ivf-flat", SHARDS),
    "uniform": (uniform, "l2", "ivf-flat", ONE_SHARD),
    "heavy-tailed": (heavy_tailed, "inner_product", "ivf-flat", ONE_SHARD),
    "duplicates": (duplicates, "l2", "ivf-flat", ONE_SHARD),
    "cosine": (heavy_tailed, "cosine", "ivf-flat", ONE_SHARD),
    "sq": (clustered, "l2", "ivf-sq", {}),
    "rq": (clustered, "cosine", "ivf-rq", {"ivf-rq.rq.bits": "1"}),
    "pypaimon-flat": (clustered, "l2", "ivf-flat", SHARDS),
    "pypaimon-pq": (clustered, "l2", "ivf-pq", {"ivf-pq.pq.m": "12"}),
}
# pypaimon trains each shard apart.
BUILD_WITH_PYPAIMON = """
import json, sys
from pypaimon.table.file_store_table import FileStoreTable
path, kind, options = sys.argv[1:]
FileStoreTable.from_path(path).create_global_index("v", kind, options=json.loads(options))
"""


def distances(metric, queries, base):
    queries, base = queries.astype(np.float64), base.astype(np.float64)
    if metric == "cosine":
        queries = queries / np.linalg.norm(queries, axis=1, keepdims=True)
        base = base / np.linalg.norm(base, axis=1, keepdims=True)
    products = queries @ base.T
    return (base * base).sum(1) - 2 * products if metric == "l2" else -products


class Workload:
    """Queries come from the low end of the first axis, which the filters agree with or oppose."""

    def __init__(self, shape, folder):
        draw, metric, kind, options = SHAPES[shape]
        rng = np.random.default_rng(7)
        base = draw(rng, ROWS).astype(np.float32)
        pool = draw(rng, 5 * QUERIES).astype(np.float32)
        self.queries = pool[np.argsort(pool[:, 0], kind="stable")[:QUERIES]]
        self.distances = distances(metric, self.queries, base)
        luck = rng.integers(0, 100, ROWS)
        side = np.argsort(np.argsort(base[:, 0], kind="stable")) * 100 // ROWS
        aloof = np.argsort(np.argsort(self.distances.min(axis=0), kind="stable")) * 100 // ROWS
        self.filters = {
            None: np.ones(ROWS, bool),
            "luck < 50": luck < 50,
            "luck < 10": luck < 10,
            "side < 25": side < 25,
            "side >= 75": side >= 75,
            "side >= 90 OR luck = 0": (side >= 90) | (luck == 0),
            "aloof >= 60": aloof >= 60,
        }
        vectors = pa.FixedSizeListArray.from_arrays(base.ravel(), base.shape[1])
        columns = {"id": np.arange(ROWS), "luck": luck, "side": side, "aloof": aloof, "v": vectors}
        self.table = lakesift.create(folder / "table", pa.table(columns), metric=metric)
        if shape.startswith("pypaimon"):
            peers = os.environ.get("LAKESIFT_PEERS_PYTHON") or pytest.skip("needs pypaimon")
            arguments = [folder / "table", kind, json.dumps(options)]
            subprocess.run([peers, "-c", BUILD_WITH_PYPAIMON, *arguments], check=True)
        else:
            self.table.create_index("v", kind, options=options)
        self.kth = {
            where: np.sort(np.partition(self.distances[:, mask], 100, axis=1)[:, :100], axis=1)
            for where, mask in self.filters.items()
        }

    def recall(self, where, found):
        """A row as near as the k-th counts, so that ties do not matter."""
        count, k = found.shape
        assert self.filters[where][found].all()
        assert all(len(set(ids)) == k for ids in found)
        reached = np.take_along_axis(self.distances[:count], found, axis=1)
        return (reached <= self.kth[where][:count, k - 1 : k] + 1e-9).mean()


@pytest.fixture(scope="module", params=SHAPES)
def workload(request, tmp_path_factory):
    return Workload(request.param, tmp_path_factory.mktemp("recall"))


def strategy(workload, queries, **options):
    plan = workload.table.explain(queries, 10, analyze=True, **options).to_dict()
    return plan["strategy"]["name"], plan["analysis"]["index_rows_scored"] / len(queries)


def wait_for_codes(workload):
    """Searches have them derived, where the table has none."""
    deadline = time.monotonic() + 60
    while strategy(workload, workload.queries[:50])[0] != "calibrated":
        assert time.monotonic() < deadline


def test_a_calibrated_search_meets_each_target(workload):
    wait_for_codes(workload)
    missed = []
    for where in workload.filters:
        for k in (1, 10, 100):
            for target in TARGETS:
                found = workload.table.search(
                    workload.queries, k, where=where, recall=target, select=["id"]
                )
                recall = workload.recall(where, found["id"].to_numpy().reshape(QUERIES, k))
                if recall < target:
                    missed.append((where, k, target, recall))
    assert not missed


def test_calibration_saves_work_and_a_higher_target_costs_more(workload):
    wait_for_codes(workload)
    name, usual = strategy(workload, workload.queries)
    assert name == "calibrated"
    assert usual < ROWS / 2
    assert strategy(workload, workload.queries, recall=0.6)[1] < usual


def test_a_cold_search_meets_each_target_without_calibrating(workload, configure):
    missed = []
    capacity = configure()["cache_bytes"]

    def forget():
        configure(cache_bytes=0)
        configure(cache_bytes=capacity)

    forget()
    [index] = workload.table.info().to_dict()["indexes"]
    first = "calibrated" if index["companions"]["files"] else "doubling"
    assert strategy(workload, workload.queries[:1])[0] == first
    few = 6  # Too few queries to have codes derived.
    for where in workload.filters:
        for k, target in ((1, 0.95), (10, 0.9), (10, 0.95), (10, 0.99), (100, 0.95)):
            found = []
            for queries in workload.queries[: 10 * few].reshape(10, few, -1):
                forget()
                rows = workload.table.search(
                    queries, k, where=where, recall=target, select=["_ROW_ID"]
                )
                found.append(rows["_ROW_ID"].to_numpy().reshape(few, k))
            recall = workload.recall(where, np.concatenate(found))
            if recall < target:
                missed.append((where, k, target, recall))
    assert not missed
