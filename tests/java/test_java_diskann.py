"""A DiskANN index that Java's compaction builds for a primary-key table."""

import numpy as np
import pytest

import lake
import lakesift
from diskann_files import distances
from interop import DIMENSION
from keyed_table import FILTERS, KeyedTable
from support import EVERY


@pytest.mark.parametrize("metric", ["l2", "cosine", "inner_product"])
def test_only_the_latest_rows_are_found(peer, tmp_path, minio, metric):
    options = {
        "deletion-vectors.enabled": "true",
        "pk-vector.index.columns": "v",
        "fields.v.pk-vector.index.type": "diskann",
        "fields.v.pk-vector.distance.metric": metric,
        "target-file-size": "1 kb",
    }
    table = KeyedTable(peer, tmp_path, options)
    for keys in (range(5000), range(0, 5000, 7), range(0, 5000, 300)):
        rows = [table.row(key) | ({} if key % 11 else {"v": None}) for key in keys]
        table.ask("write_by_key", rows=rows, options={})
    rows = [row for row in table.peer_rows() if row["v"]]
    serials = np.array([row["serial"] for row in rows])
    queries = np.float32(np.random.default_rng(1).normal(size=(20, DIMENSION)))
    exact = distances(metric, queries, [row["v"] for row in rows])

    local = lakesift.open(table.path)
    (index,) = local.info().to_dict()["indexes"]
    assert (index["kind"], index["coverage"]) == ("diskann", 1)
    assert local.explain(queries[0], analyze=True).to_dict()["analysis"]["raw_rows_scored"] == 0
    assert local.check().to_dict()["problems"] == []
    lake.forget()
    for opened in (local, lakesift.open(minio.upload(table.path), storage=minio.storage)):
        for where, passes in FILTERS.items():
            allowed = np.array([passes(row) for row in rows])
            every = opened.search(queries[0], EVERY, where=where, select=["serial"])
            assert sorted(every["serial"].to_pylist()) == sorted(serials[allowed])
            found = opened.search(queries, 10, where=where, select=["serial"])["serial"].to_numpy()
            best = serials[allowed][np.argsort(exact[:, allowed])[:, :10]]
            hits = [np.isin(*pair) for pair in zip(found.reshape(-1, 10), best, strict=True)]
            assert np.mean(hits) >= 0.95, where
        opened.warm()
