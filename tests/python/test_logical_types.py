"""Types that Paimon lacks are found by the values that people write. Python's own comparisons of
UUIDs and numpy's of float16 give the answers."""

import operator
import os
import subprocess
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import HANG, cli, ids, line

UUIDS = [uuid.uuid5(uuid.NAMESPACE_OID, str(number)) for number in range(6)]
TESTS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SPELLINGS = {
    "object": lambda value: value,
    "text": str,
    "upper": lambda value: str(value).upper(),
    "hex": lambda value: value.hex,
    "braces": lambda value: f"{{{value}}}",
}


def as_bytes(values):
    return pa.array([value and value.bytes for value in values], pa.binary(16))


def as_uuids(values):
    return pa.ExtensionArray.from_storage(pa.uuid(), as_bytes(values))


def rows(column, first=0):
    return line(range(first, first + len(column))).append_column("x", column)


def found(table, where, *params):
    return sorted(ids(table.scan(where=where, params=params)))


def expected(values, keep):
    return [at for at, value in enumerate(values) if value is not None and keep(value)]


def stored(table):
    return table.scan().read_all().sort_by("id")["x"].to_pylist()


@pytest.fixture(params=[True, False], ids=["arrow", "plain"])
def uuid_file(request, tmp_path):
    """With Arrow's schema in the footer, and with only Parquet's."""
    if not request.param and pa.cpp_version_info.major < 21:
        pytest.skip("this pyarrow cannot write Parquet's UUID type")
    file = tmp_path / "rows.parquet"
    pq.write_table(rows(as_uuids([*UUIDS, None])), file, store_schema=request.param)
    return file


def from_duckdb(file, select):
    python = os.environ.get("LAKESIFT_PEERS_PYTHON")
    if not python:
        pytest.skip("LAKESIFT_PEERS_PYTHON does not name a Python that has DuckDB")
    statement = f"COPY (SELECT 0 AS id, [1.5::FLOAT] AS v, {select}) TO '{file}'"
    code = "import duckdb, sys; duckdb.execute(sys.argv[1])"
    subprocess.run([python, "-c", code, statement], check=True, timeout=HANG)
    return file


@pytest.mark.parametrize("index", [None, "btree", "bitmap"])
def test_every_spelling_of_a_uuid_compares_as_the_uuid(uuid_file, index, tmp_path):
    table = lakesift.create(tmp_path / "t", uuid_file)
    if index:
        table.create_index("x", index)
    low, high = sorted(UUIDS)[1:4:2]
    for spell in SPELLINGS.values():
        for sql, test in TESTS.items():
            wanted = [at for at, value in enumerate(UUIDS) if test(value, high)]
            assert found(table, f"x {sql} ?", spell(high)) == wanted
        both = spell(low), spell(high)
        assert found(table, "x IN (?, ?)", *both) == expected(UUIDS, lambda u: u in (low, high))
        assert len(found(table, "x NOT IN (?, ?)", *both)) == len(UUIDS) - 2
        assert found(table, "x BETWEEN ? AND ?", *both) == expected(
            UUIDS, lambda u: low <= u <= high
        )
    assert found(table, "x = ?", UUIDS[2].bytes) == [2]
    assert stored(table) == [*map(str, UUIDS), None]


def test_a_delete_keeps_the_uuid_that_it_spares(uuid_file, tmp_path):
    table = lakesift.create(tmp_path / "t", uuid_file)
    with pytest.raises(lakesift.InvalidArgument, match='"x" holds UUIDs'):
        table.delete("x <> ?", params=[str(UUIDS[1])[:-1]])
    cli("delete", tmp_path / "t", "--where", f"x <> '{str(UUIDS[1]).upper()}'")
    assert ids(table.scan()) == [1, 6]


def test_uuids_are_appended_in_any_spelling(tmp_path):
    table = lakesift.create(tmp_path / "t", rows(as_uuids(UUIDS[:1])))
    table.append(rows(as_bytes(UUIDS[1:2]), first=1))
    table.append(rows(pa.array([str(UUIDS[2]).upper()]), first=2))
    table.append(pd.DataFrame({"id": [3, 4], "x": [UUIDS[3], None]}))
    assert stored(table) == [*map(str, UUIDS[:4]), None]
    with pytest.raises(lakesift.InvalidArgument, match=r"row 1 .* is not a UUID"):
        table.append(rows(pa.array(["sixteen letters."])))


def test_a_column_of_text_can_be_declared_uuids(tmp_path):
    (tmp_path / "rows.csv").write_text(f"id,x,v\n0,{UUIDS[0].hex.upper()},[1]\n")
    table = lakesift.create(tmp_path / "t", tmp_path / "rows.csv", types={"x": "uuid"})
    assert found(table, f"x = '{UUIDS[0]}'") == [0]


@pytest.mark.parametrize("index", [None, "btree", "bitmap"])
def test_uuids_that_are_stored_as_bytes_match_text_or_refuse_it(uuid_file, index, tmp_path):
    table = lakesift.create(tmp_path / "t", rows(as_bytes([*UUIDS, None])))
    table.append(uuid_file)
    if index:
        table.create_index("id", index)
    assert stored(table)[:4:2] == [UUIDS[0].bytes, UUIDS[1].bytes]
    for spell in SPELLINGS.values():
        assert found(table, "x = ? AND id < 9", spell(UUIDS[1])) == [1, 1]
        assert set(found(table, "x <> ?", spell(UUIDS[1]))) == {0, 2, 3, 4, 5}
        assert set(found(table, "x NOT IN (?, ?)", *map(spell, UUIDS[:2]))) == {2, 3, 4, 5}
    assert found(table, "x > ?", UUIDS[1])[::2] == expected(UUIDS, lambda u: u > UUIDS[1])
    with pytest.raises(lakesift.InvalidArgument, match=f"(?i)X'{UUIDS[1].hex}'"):
        table.delete("x > ?", params=[str(UUIDS[1])])


@pytest.mark.parametrize("spelling", ["urn:uuid:{}", " {}", "{}\r\n"])
def test_a_delete_spares_a_uuid_in_bytes_whose_text_is_padded(spelling, tmp_path):
    table = lakesift.create(tmp_path / "t", rows(as_bytes(UUIDS)))
    table.delete("x <> ?", params=[spelling.format(UUIDS[2])])
    assert ids(table.scan()) == [2]


def test_bytes_that_are_a_uuids_text_still_match_it(tmp_path):
    table = lakesift.create(tmp_path / "t", rows(pa.array([str(u).encode() for u in UUIDS])))
    assert found(table, "x = ?", str(UUIDS[3])) == [3]


def test_plain_strings_keep_their_case_but_match_a_uuid_object(tmp_path):
    texts = [str(UUIDS[0]), str(UUIDS[0]).upper(), UUIDS[0].hex, str(UUIDS[1])]
    table = lakesift.create(tmp_path / "t", rows(pa.array(texts)))
    assert found(table, "x = ?", texts[1]) == [1]
    assert found(table, "x <> ?", UUIDS[0]) == [3]


def test_nested_uuids(tmp_path):
    a, b, c = (f"'{value}'::UUID" for value in UUIDS[:3])
    select = f"[{a}] AS x, {{'a': {b}}} AS r, MAP {{{c}: 1}} AS m"
    table = lakesift.create(tmp_path / "t", from_duckdb(tmp_path / "rows.parquet", select))
    [row] = table.scan(select=["x", "r", "m"]).read_all().to_pylist()
    assert row == {"x": [str(UUIDS[0])], "r": {"a": str(UUIDS[1])}, "m": [(str(UUIDS[2]), 1)]}
    assert found(table, "array_contains(x, ?)", str(UUIDS[0]).upper()) == [0]


def test_a_list_of_uuids_as_bytes(tmp_path):
    lists = pa.ListArray.from_arrays([0, 1, 3], as_bytes(UUIDS[:3]))
    table = lakesift.create(tmp_path / "t", rows(lists))
    assert found(table, "array_contains(x, ?)", str(UUIDS[2])) == [1]
    assert found(table, "NOT array_contains(x, ?)", str(UUIDS[2])) == [0]


def test_enum_and_json_are_text(tmp_path):
    """No writer at hand annotates ENUM, so a string's annotation is changed in the footer."""
    file = tmp_path / "rows.parquet"
    data = rows(pa.array(["red", "blue"])).append_column("hues", pa.array([["red"], []]))
    data = data.append_column("doc", pa.array(['{"a": 1}', "[]"], pa.json_()))
    pq.write_table(data, file, store_schema=False)
    as_string, as_enum = b"\x25\x00\x4c\x1c\x00\x00", b"\x25\x08\x4c\x4c\x00\x00"
    file.write_bytes(file.read_bytes().replace(as_string, as_enum))
    assert pq.ParquetFile(file).schema.column(3).logical_type.type == "ENUM"
    table = lakesift.create(tmp_path / "t", file)
    assert found(table, "x LIKE 'b%'") == [1]
    assert found(table, "contains(doc, '\"a\"') AND array_contains(hues, 'red')") == [0]
    assert table.schema.field("hues").type.value_type == pa.string()


def test_bool8_is_boolean(tmp_path):
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 2, None], pa.int8()))
    assert found(lakesift.create(tmp_path / "t", rows(flags)), "x = TRUE") == [1]
    of_integers = lakesift.create(tmp_path / "integers", rows(flags.storage))
    of_integers.append(rows(flags, first=3))
    assert stored(of_integers) == [0, 2, None] * 2


@pytest.mark.parametrize("index", [None, "btree"])
def test_a_float16_is_found_by_the_number_that_was_written(index, tmp_path):
    halves = np.array([0.1, 0.3, 0.5, 65504], np.float16)
    table = lakesift.create(tmp_path / "t", rows(pa.array(halves)))
    if index:
        table.create_index("x", index)
    assert stored(table) == halves.tolist()
    for number in (0.1, 0.3, 0.4, float(halves[0])):
        for sql, test in TESTS.items():
            wanted = np.flatnonzero(test(halves, np.float16(number))).tolist()
            assert found(table, f"x {sql} {number}") == wanted
    table.append(rows(pa.array([0.1, 0.09999], pa.float32()), first=4))
    assert [found(table, f"x {sql} 0.1") for sql in "=<"] == [[0, 4], [5]]


def test_a_type_whose_meaning_is_lost_gives_a_warning(tmp_path):
    with pytest.warns(UserWarning, match='"x" has the type "INTERVAL".*BYTES'):
        lakesift.create(tmp_path / "a", from_duckdb(tmp_path / "a.parquet", "INTERVAL 1 DAY AS x"))
    frame = pd.DataFrame({"v": [[1.0]], "x": pd.period_range("2024-01", periods=1, freq="M")})
    with pytest.warns(UserWarning, match='"x" has the type "pandas.period".*BIGINT'):
        lakesift.create(tmp_path / "b", frame)


def test_uuids_partition_a_table_that_grows_on_s3(minio):
    uri = minio.new_uri()
    lakesift.create(uri, rows(as_uuids(UUIDS[:2])), partition_by=["x"], storage=minio.storage)
    table = lakesift.open(uri, storage=minio.storage)
    for first in (2, 4, 6):
        table.append(rows(as_uuids(UUIDS[:2]), first))
    table.create_index("v")
    table.delete("x <> ?", params=[str(UUIDS[1]).upper()])
    assert ids(table.search([0, 0], where="x = ?", params=[UUIDS[1]])) == [1, 3, 5, 7]


def test_pypaimon_finds_a_uuid_by_its_text(peer, tmp_path):
    path = tmp_path / "db.db/t"
    lakesift.create(path, rows(as_uuids(UUIDS)))
    read = peer.ask(command="read", path=str(path), options={}, where=["x", "=", [str(UUIDS[4])]])
    assert [row["id"] for row in read] == [4]
