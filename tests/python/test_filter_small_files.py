"""Expressions over many small files: their rows, the writes that they steer, and their requests."""

import numpy as np
import pyarrow as pa
import pytest

import lake
import lakesift
from s3_proxy import Proxy, round_trips

# Passes the rows whose id ends in 7, and is not a multiple of 3.
WHERE = "regexp_like(s, '^\\pL+\\d*7$') AND attrs['k'] = meta.n + 0 AND array_has(tags, id % 3)"


def make_rows(parts):
    ids = range(len(parts))
    return pa.table(
        {
            "id": ids,
            "part": parts,
            "s": [f"é{i}" for i in ids],
            "attrs": pa.array([[("k", i)] for i in ids], pa.map_(pa.string(), pa.int64())),
            "meta": [{"n": i} for i in ids],
            "tags": [[1, 2] if i % 3 else None for i in ids],
            "v": pa.FixedSizeListArray.from_arrays(np.zeros(len(parts), np.float32), 1),
        }
    )


def passes(i):
    return i % 10 == 7 and i % 3 != 0


def found(table, where=None):
    return sorted(table.scan(where=where, select=["id"]).read_all()["id"].to_pylist())


def test_small_files_among_large_ones(tmp_path):
    sizes = [3] * 300 + [9000] + [4000] * 6 + [2] * 300
    parts = np.repeat(np.arange(len(sizes)), sizes)
    table = lakesift.create(tmp_path / "t", make_rows(parts), partition_by=["part"])
    table.delete("id % 11 = 0")
    live = [i for i in range(len(parts)) if i % 11]
    expected = [i for i in live if passes(i)]
    assert found(table, WHERE) == expected

    table.update({"s": "changed"}, where=f"{WHERE} AND id % 2 = 1")
    assert found(table, "upper(s) = 'CHANGED'") == expected
    with pytest.raises(lakesift.InvalidArgument, match="division by zero"):
        table.delete(f"1 / (id - {live[-1]}) < 5")
    table.delete("length(s) = 7")
    assert found(table) == [i for i in live if not passes(i)]


def test_the_files_of_an_expression_are_read_together(minio, tmp_path):
    files = 48
    lakesift.create(tmp_path / "t", make_rows(np.arange(480) % files), partition_by=["part"])
    uri = minio.upload(tmp_path / "t")
    lake.forget()
    with Proxy(minio, delay=0.05) as slow:
        table = lakesift.open(uri, storage=slow.storage)
        assert table.count(WHERE) == sum(map(passes, range(480)))
        assert round_trips(slow.take()) < files // 2
