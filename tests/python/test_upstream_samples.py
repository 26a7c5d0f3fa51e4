"""Tables that Java Paimon wrote for other projects' tests read as their READMEs say."""

import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import lakesift

SAMPLES = os.environ.get("LAKESIFT_UPSTREAM_SAMPLES")
pytestmark = pytest.mark.skipif(not SAMPLES, reason="LAKESIFT_UPSTREAM_SAMPLES is not set")


def sample(name):
    return Path(SAMPLES) / "java-tables" / name


def rows(table, **arguments):
    return [tuple(row.values()) for row in table.scan(**arguments).read_all().to_pylist()]


def test_a_later_file_replaces_some_columns():
    path = sample("data_evolution_with_dense_stats")
    assert rows(lakesift.open(path, snapshot=1)) == [("Lily", 2, 12, None), ("Alice", 4, 14, None)]
    table = lakesift.open(path)
    assert rows(table) == [("Lily", 2, 102, 2.1), ("Alice", 4, 104, 3.1)]
    counts = {"f2 = 12": 0, "f2 = 104": 1, "f3 > 3": 1, "f3 IS NULL": 0, "f1 = 2 AND f2 > 100": 1}
    assert {where: table.count(where) for where in counts} == counts


def test_columns_are_renamed_swapped_and_cast():
    path = sample("append_table_alter_table_with_cast_with_data_evolution")
    lines = (path / "README").read_text().partition("result:")[2].strip().splitlines()
    f4, key0, key1, f3, f1, f2, f0, f6, row_ids, _ = zip(
        *(line.strip().split(", ") for line in lines), strict=True
    )

    def integers(texts):
        return [None if text == "null" else int(text) for text in texts]

    table = lakesift.open(path)
    found = table.scan(select=[*table.schema.names, "_ROW_ID"]).read_all()
    assert found["f4"].combine_chunks() == pa.array(np.array(f4, "datetime64[ns]"))
    assert list(found.drop_columns("f4").to_pydict().items()) == [
        ("key0", integers(key0)),
        ("key1", integers(key1)),
        ("f3", integers(f3)),
        ("f1", list(f1)),
        ("f2", list(map(Decimal, f2))),
        ("f0", [text == "true" for text in f0]),
        ("f6", integers(f6)),
        ("_ROW_ID", integers(row_ids)),
    ]
    counts = {"f3 >= 140": 6, "f0": 6, "f2 < 0.021": 3, "f6 IS NULL": 5, "f4 < '1970-01-01'": 2}
    assert {where: table.count(where) for where in counts} == counts


@pytest.mark.parametrize("snapshot", [1, 2, 3, 4])
def test_bitmaps_of_an_obsolete_format_are_set_aside(snapshot):
    path = sample("append_with_global_index")
    lines = (path / "README").read_text().splitlines()
    cells = [line.removeprefix("Add: ").split(", ") for line in lines if line.startswith("Add: ")]
    added = [(a, int(b), None if c == "null" else int(c), float(d)) for a, b, c, d in cells]
    table = lakesift.open(path, snapshot=snapshot)
    assert rows(table) == added
    assert rows(table, where="f0 = 'Bob'") == [row for row in added if row[0] == "Bob"]
    assert rows(table, where="f1 = 20 AND f2 IS NULL") == added[-1:]
    indexes = table.info().to_dict()["indexes"]
    assert [len(index["set_aside"]) for index in indexes] == [1] * (snapshot - 1)
