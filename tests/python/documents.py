"""Rows that change, for the tests of the verbs that change them. A list of dicts is the oracle."""

import contextlib

import numpy as np
import pyarrow as pa

import lakesift

DIMENSION = 32
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "part": pa.int32(),
        "price": pa.int64(),
        "text": pa.string(),
        "v": pa.list_(pa.float32()),
    }
)
SHAPES = ["at once", "grown", "grown on S3"]


def vector(number, version=0):
    return np.random.default_rng([number, version]).normal(size=DIMENSION).astype("f").tolist()


def documents(numbers, version=0):
    return [
        {
            "id": int(n),
            "part": int(n % 3),
            "price": int(n % 50 + 1000 * version),
            "text": f"text {n}.{version}",
            "v": vector(n, version),
        }
        for n in numbers
    ]


def arrow(rows):
    names = rows[0] if rows else SCHEMA.names
    return pa.Table.from_pylist(rows, pa.schema([SCHEMA.field(name) for name in names]))


def make(request, shape, rows, **options):
    """An indexed table of these rows: from one commit, or partitioned and from ten."""
    path, arguments = request.getfixturevalue("tmp_path") / "t", {"options": options}
    if shape == "grown on S3":
        minio = request.getfixturevalue("minio")
        path, arguments["storage"] = minio.new_uri(), minio.storage
    step = len(rows) if shape == "at once" else len(rows) // 10
    partition_by = [] if shape == "at once" else ["part"]
    table = lakesift.create(path, arrow(rows[:step]), partition_by=partition_by, **arguments)
    for first in range(step, len(rows), step):
        table.append(arrow(rows[first : first + step]))
    table.create_index("v")
    table.create_index("id", "btree")
    table.create_index("price", "btree")
    return table


def in_order(rows):
    return sorted(rows, key=lambda row: (row["id"], row["text"] or ""))


def assert_holds(table, rows):
    """By a scan, by filters that indexes answer, and by searches for the newest vectors."""
    assert in_order(table.scan().read_all().to_pylist()) == in_order(rows)
    for price in {rows[0]["price"], rows[-1]["price"], 7} - {None}:
        expected = sorted(row["id"] for row in rows if row["price"] == price)
        found = table.scan(where="price = ?", params=[price], select=["id"]).read_all()
        assert sorted(found["id"].to_pylist()) == expected
    with_vectors = [row for row in rows if row["v"] is not None]
    vectors = np.array([row["v"] for row in with_vectors])
    for row in (with_vectors[0], with_vectors[len(vectors) // 2], with_vectors[-1]):
        distances = np.sort(np.square(vectors - row["v"]).sum(axis=1))[:5]
        exact = table.search(row["v"], 5, exact=True, select=["_distance"])
        assert np.allclose(exact["_distance"], distances, atol=1e-3)
        assert table.search(row["v"], 1, select=["v"])["v"].to_pylist() == [row["v"]]
    assert table.check(queries=0).sound


def facts(table):
    return table.info().to_dict()


def covered_rows(table):
    return {index["column"]: index["covered_rows"] for index in facts(table)["indexes"]}


def assert_all_fresh(table):
    info = facts(table)
    assert info["indexes"]
    assert all(i["covered_rows"] == info["rows"] and not i["set_aside"] for i in info["indexes"])


def row_ids(table):
    found = table.scan(select=["id", "_ROW_ID"]).read_all()
    return dict(zip(found["id"].to_pylist(), found["_ROW_ID"].to_pylist(), strict=True))


def advised(table):
    return {advice["verb"] for advice in facts(table)["advice"]}


@contextlib.contextmanager
def rival_during(stage, rival, times=1):
    """Calls `rival` when a call begins that stage of its work, as another writer might."""
    calls, busy = [], []

    def watch(name, done, total):
        if name == stage and not busy and len(calls) < times:
            busy.append(True)
            calls.append(rival())
            busy.clear()

    lakesift.configure(progress=watch)
    try:
        yield
    finally:
        lakesift.configure(progress="auto")
    assert calls
