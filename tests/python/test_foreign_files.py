"""Data files that other writers may leave: without a column, or with a value that Arrow lacks."""

from datetime import datetime

import pyarrow as pa
import pytest

import lakesift
from interop import DATA_EVOLUTION, array
from support import alter_schema, grown_table, ids, line

ORIGIN = [0, 0]


def test_a_column_that_a_file_lacks_is_null(tmp_path, minio):
    grown_table(tmp_path)
    more = [{"id": 3, "name": "n", "type": "INT"}, {"id": 4, "name": "w", "type": array("FLOAT")}]
    alter_schema(tmp_path, lambda schema: schema["fields"].extend(more), new_id=False)
    table = lakesift.open(minio.upload(tmp_path), storage=minio.storage)
    new = {"n": pa.array([7]), "w": pa.array([[1.0]])}
    table.append(pa.table(line([30]).to_pydict() | new))
    assert table.search(ORIGIN, 2, column="v")["n"].to_pylist() == [None, None]
    assert (table.count("n IS NULL"), table.count("n <> 1")) == (30, 1)
    assert table.scan().read_all()["n"].null_count == 30
    table.create_index("n")
    table.create_index("w")
    assert ids(table.search([0], 5, column="w", where="n = 7")) == [30]
    assert table.check(column="v").sound


def test_a_field_that_a_files_rows_lack_is_null(tmp_path):
    lakesift.create(tmp_path / "t", line([0, 1]).append_column("p", pa.array([{"x": 1}, None])))
    missing = {"id": 9, "name": "y", "type": "STRING"}
    alter_schema(
        tmp_path / "t", lambda s: s["fields"][3]["type"]["fields"].insert(0, missing), new_id=False
    )
    found = lakesift.open((tmp_path / "t").rename(tmp_path / "u")).search(ORIGIN, 2)
    assert found["p"].to_pylist() == [{"y": None, "x": 1}, None]


def test_a_column_under_another_name_is_not_taken_for_null(tmp_path):
    lakesift.create(tmp_path / "t", line([0]))
    alter_schema(tmp_path / "t", lambda s: s["fields"][2].update(name="TAG"), new_id=False)
    with pytest.raises(lakesift.Corrupt, match='no field "TAG"'):
        lakesift.open((tmp_path / "t").rename(tmp_path / "u")).search(ORIGIN, 1)


def test_one_value_that_its_new_type_cannot_hold_fails_only_the_calls_that_need_it(tmp_path, minio):
    times = [datetime(9999, 12, 31) if n == 4 else datetime(2024, 1, n + 1) for n in range(20)]
    rows = line(range(20)).append_column("t", pa.array(times, pa.timestamp("us")))
    lakesift.create(tmp_path, rows[:10], partition_by=["tag"], options=DATA_EVOLUTION)
    lakesift.open(tmp_path).append(rows[10:])
    alter_schema(tmp_path, lambda schema: schema["fields"][3].update(type="TIMESTAMP(9)"))
    table = lakesift.open(minio.upload(tmp_path), storage=minio.storage)

    def others(result):
        return result.sort_by("id")["t"].cast(pa.timestamp("us")).to_pylist()

    assert others(table.search(ORIGIN, 4)) == times[:4]
    assert others(table.scan(where="id <> 4").read_all()) == times[:4] + times[5:]
    for needs_it in (lambda: table.search(ORIGIN, 5), lambda: table.count("t > '2024-01-03'")):
        with pytest.raises(lakesift.Unsupported, match="9999"):
            needs_it()
    table.delete("id = 4")
    assert sorted(ids(table.scan(where="t > '2024-01-03'"))) == [3, *range(5, 20)]
