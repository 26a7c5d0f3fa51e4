"""Searches of compressed indexes: who may be a candidate, and how candidates are refined."""

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from support import EVERY, TABLES, cases_of, copy_table, ids, nearest, stored_rows

K = 10


class Indexed:
    """A writable copy of a table whose index pypaimon built."""

    def __init__(self, name, path):
        self.kind = name.replace("_", "-")
        self.table = lakesift.open(copy_table(name, path))
        self.table.set_options({"deletion-vectors.modifiable": True})
        self.rows = stored_rows(name)
        self.query = cases_of(name)[0]["vector"]

    def search(self, k=K, **options):
        return self.table.search(self.query, k, select=["id", "_distance"], **options)

    def plan(self, **options):
        return self.table.explain(self.query, K, analyze=True, **options).to_dict()

    def distances(self, numbers):
        vectors = [self.rows[number]["embedding"] for number in numbers]
        return np.square(np.subtract(vectors, self.query)).sum(axis=1)

    def by_estimate(self):
        return ids(self.search(EVERY, nprobe=EVERY, refine=0))

    def best_of(self, candidates):
        return nearest(self.rows, self.query, K, lambda row: row["id"] in candidates)


@pytest.fixture(params=["ivf_sq", "ivf_pq", "ivf_rq", "diskann"])
def indexed(request, tmp_path):
    return Indexed(request.param, tmp_path / "t")


@pytest.mark.parametrize("refine", [0, 1, 3])
@pytest.mark.parametrize("how", ["filter", "row_ids", "delete"])
def test_an_excluded_row_never_takes_a_candidates_place(indexed, how, refine):
    """The 300 rows that the index likes best are excluded, which is many times any pool."""
    ranked = indexed.by_estimate()
    excluded, rest = tuple(ranked[:300]), ranked[300:]
    options = {"refine": refine}
    if how == "filter":
        options["where"] = f"id NOT IN {excluded}"
    elif how == "row_ids":
        kept = indexed.table.scan(where=f"id NOT IN {excluded}", select=["_ROW_ID"])
        options["row_ids"] = kept.read_all()["_ROW_ID"].to_pylist()
    else:
        indexed.table.delete(f"id IN {excluded}")

    expected = indexed.best_of(rest[: K * refine]) if refine else rest[:K]
    assert ids(indexed.search(nprobe=EVERY, **options)) == expected
    counted = indexed.plan(nprobe=EVERY, **options)["analysis"]
    assert (counted["index_rows_scored"], counted["rows_refined"]) == (len(rest), K * refine)
    for probing in ({}, {"nprobe": 1}):
        assert len(set(ids(indexed.search(**probing, **options))) & set(rest)) == K


@pytest.mark.parametrize("second", ["ivf-flat", "ivf-sq", "ivf-rq"])
def test_a_row_under_two_indexes_or_the_raw_path_appears_once(indexed, second):
    def append(first):
        rows = [indexed.rows[number] | {"id": first + number} for number in list(indexed.rows)[:90]]
        indexed.table.append(pa.Table.from_pylist(rows, indexed.table.schema))
        indexed.rows |= {row["id"]: row for row in rows}

    append(10_000)
    indexed.table.create_index("embedding", second)
    append(20_000)
    expected = sorted(n for n, row in indexed.rows.items() if row["embedding"] is not None)
    for options in ({}, {"exact": True}, {"nprobe": 1}, {"nprobe": EVERY, "refine": 0}):
        assert sorted(ids(indexed.search(EVERY, **options))) == expected
    counted = indexed.plan(nprobe=EVERY, refine=1)["analysis"]
    assert counted["index_rows_scored"] + counted["raw_rows_scored"] == len(expected)
    assert 0 < counted["raw_rows_scored"] <= 90


@pytest.mark.parametrize("options", [{}, {"nprobe": 1}, {"nprobe": EVERY}], ids=str)
def test_a_row_in_a_stale_index_and_the_raw_path_appears_once(options):
    table, query = lakesift.open(TABLES / "stale_index"), cases_of("stale_index")[0]["vector"]
    expected = ids(table.scan(where="embedding IS NOT NULL"))
    assert sorted(ids(table.search(query, EVERY, **options))) == sorted(expected)


def test_refine_0_returns_estimates_on_the_metrics_scale(indexed):
    found = indexed.search(EVERY, refine=0)
    estimates, exact = found["_distance"].to_numpy(), indexed.distances(ids(found))
    assert not np.allclose(estimates, exact, rtol=1e-4)
    assert np.median(estimates / exact) == pytest.approx(1, abs=0.15)
    assert found["_score"].to_numpy() == pytest.approx(1 / (1 + np.maximum(estimates, 0)))
    counted = indexed.plan(refine=0)["analysis"]
    assert counted["rows_refined"] == counted["raw_rows_scored"] == 0
    assert not any("embedding" in stage["columns"] for stage in counted["stages"].values())


@pytest.mark.parametrize("refine", [1, 2, 7])
def test_refine_n_rescores_the_best_k_times_n(indexed, refine):
    found = indexed.search(nprobe=EVERY, refine=refine)
    assert ids(found) == indexed.best_of(indexed.by_estimate()[: K * refine])
    assert found["_distance"].to_numpy() == pytest.approx(indexed.distances(ids(found)), rel=1e-5)
    assert indexed.plan(refine=refine)["analysis"]["rows_refined"] == K * refine


@pytest.mark.parametrize(
    "key",
    [
        "refine_factor",
        "ivf.refine-factor",
        "{kind}.refine_factor",
        "{kind}.rerank-factor",
        "fields.embedding.{kind}.refine_factor",
    ],
)
def test_the_tables_refine_factor_is_honoured(indexed, key):
    indexed.table.set_options({"refine_factor": 9} | {key.format(kind=indexed.kind): 3})
    assert indexed.plan()["analysis"]["rows_refined"] == 3 * K
    assert indexed.plan(refine=2)["analysis"]["rows_refined"] == 2 * K
    assert indexed.plan(recall=0.99)["refine"]["factor"] is None


def test_default_scores_are_exact(indexed):
    exact = indexed.search(EVERY, exact=True).to_pylist()
    found = indexed.search().to_pylist()
    assert len(found) == K
    assert all(row in exact for row in found)
    assert indexed.plan()["analysis"]["index_rows_scored"] > 0


@pytest.mark.parametrize("zeros", [100, 2000])
@pytest.mark.parametrize("kind", ["ivf-sq", "ivf-rq"])
def test_zero_vectors_do_not_crowd_out_cosine_neighbours(kind, zeros, tmp_path):
    """The neighbours' similarity is below the 0.5 that an L2 codec gives a zero vector."""
    vectors = np.random.default_rng(0).normal(size=(4050, 96)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    queries, vectors = vectors[:50], vectors[50:]
    vectors[:zeros] = 0
    rows = pa.table({"id": range(4000), "v": list(vectors)})
    table = lakesift.create(tmp_path / "t", rows, metric="cosine")
    table.create_index("v", kind, options={f"{kind}.nlist": 32})
    found = np.reshape(ids(table.search(queries, K)), (-1, K))
    best = np.argsort(-queries @ vectors.T)[:, :K]
    assert np.mean([np.isin(*pair) for pair in zip(found, best, strict=True)]) >= 0.95
    assert table.explain([0] * 96, analyze=True).to_dict()["analysis"]["rows_refined"] < 100
