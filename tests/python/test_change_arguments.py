"""The Python arguments of the calls that change a table: their spellings, and their errors."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import contents, ids, line

NOON = dt.datetime(2024, 2, 29, 12, 0, 0, 5)
UUID = uuid.UUID(int=0xABC)
VECTOR = pa.list_(pa.float32())
POINT = pa.struct({"x": pa.int32(), "on": pa.date32()})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def table(path):
    return lakesift.create(path, line(range(4)))


def column(table, name):
    return table.scan().read_all().sort_by("id")[name].to_pylist()


@pytest.mark.parametrize(
    "key", ["id", ["id"], ("id", "tag"), {"id": 0}.keys(), np.array(["id", "tag"])], ids=str
)
def test_a_key_is_a_name_or_several(table, key):
    assert table.upsert(line([3, 4]), key) == 2
    assert sorted(ids(table.scan())) == [0, 1, 2, 3, 4]


def test_upsert_takes_the_keywords_of_an_import(table, tmp_path):
    file = tmp_path / "in.csv"
    file.write_bytes('id;v;tag;day;n\n1;"[1, 0]";é;01/02/2024;7\n'.encode("cp1252"))
    hints = {"encoding": "cp1252", "date_order": "dmy", "types": {"n": "SMALLINT"}}
    table.upsert(file, "id", merge_schema=True, **hints)
    assert column(table, "tag") == ["even", "é", "even", "odd"]
    assert column(table, "day") == [None, dt.date(2024, 2, 1), None, None]
    assert table.schema.field("n").type == pa.int16()


@pytest.mark.parametrize(
    ("kind", "value", "stored"),
    [
        (pa.int32(), 7, 7),
        (pa.int32(), np.uint8(7), 7),
        (pa.int32(), np.array(7), 7),
        (pa.int32(), pa.scalar(7), 7),
        (pa.bool_(), np.True_, True),
        (pa.float32(), np.float64(0.5), 0.5),
        (pa.string(), "", ""),
        (pa.string(), np.str_("NULL"), "NULL"),
        (pa.string(), UUID, str(UUID)),
        (pa.binary(), UUID, UUID.bytes),
        (pa.binary(), b"\0a\0", b"\0a\0"),
        (pa.decimal128(5, 2), Decimal("1.5"), Decimal("1.50")),
        (pa.decimal128(30, 0), 2**70, Decimal(2**70)),
        (pa.date32(), NOON.date(), NOON.date()),
        (pa.date32(), np.datetime64("2024-02-29"), NOON.date()),
        (pa.time32("ms"), dt.time(1, 2, 3), dt.time(1, 2, 3)),
        (pa.timestamp("us"), NOON, NOON),
        (pa.timestamp("us", "UTC"), NOON.replace(tzinfo=dt.UTC), NOON.replace(tzinfo=dt.UTC)),
        (pa.timestamp("ns"), pd.Timestamp(1_000_000_007), pd.Timestamp(1_000_000_007)),
        (VECTOR, [1, 2.5], [1, 2.5]),
        (VECTOR, (1, 2), [1, 2]),
        (VECTOR, np.arange(4.0)[::2], [0, 2]),
        (VECTOR, np.float16([1, 2]), [1, 2]),
        (VECTOR, pd.Series([1.0, 2.0]), [1, 2]),
        (VECTOR, pa.array([1.0, 2.0]), [1, 2]),
        (pa.list_(pa.string()), [], []),
        (pa.list_(pa.string()), [UUID, None], [str(UUID), None]),
        (pa.list_(pa.list_(pa.int64())), np.array([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        (POINT, {"on": NOON.date(), "x": np.int64(1)}, {"x": 1, "on": NOON.date()}),
        (POINT, {"x": 1}, {"x": 1, "on": None}),
        (pa.map_(pa.string(), pa.int32()), {"a": 1, "b": None}, [("a", 1), ("b", None)]),
        (pa.map_(pa.int32(), pa.string()), [(1, "a")], [(1, "a")]),
        (pa.map_(pa.string(), pa.int32()), {}, []),
    ],
    ids=str,
)
def test_a_value_to_set(table, kind, value, stored):
    table.add_column("c", kind)
    table.update({"c": value}, where="id = ?", params=[2])
    assert column(table, "c") == [None, None, stored, None]


@pytest.mark.parametrize("missing", [None, pd.NA, pd.NaT, pa.scalar(None, pa.string())], ids=str)
def test_a_missing_value_is_null(table, missing):
    table.update({"tag": missing, "v": None}, where=table.prepare("id < 2"))
    assert column(table, "tag") == [None, None, "even", "odd"]
    assert column(table, "v") == [None, None, [2, 0], [3, 0]]


def test_nan_is_a_value(table):
    table.add_column("c", "DOUBLE")
    table.update({"c": math.nan}, where="id = 0")
    assert math.isnan(column(table, "c")[0])


def test_update_by_key_takes_what_append_does(table, tmp_path):
    pq.write_table(pa.table({"id": [0], "tag": ["file"]}), tmp_path / "in.parquet")
    table.update(tmp_path / "in.parquet", key="id")
    table.update(pa.table({"tag": ["arrow"], "id": [1]}), key=["id"])
    table.update(pd.DataFrame({"id": [2], "tag": ["frame"]}).set_index("id"), key="id")
    assert column(table, "tag") == ["file", "arrow", "frame", "odd"]
    assert column(table, "v") == [[n, 0] for n in range(4)]


def test_a_frames_gaps_do_not_widen_integers_to_floats(table):
    table.add_column("n", "INT")
    frame = line([4, 5]).to_pandas().assign(n=[7, None], extra=["a", "b"])
    table.append(frame, merge_schema=True)
    assert pa.types.is_integer(table.schema.field("n").type)
    assert (column(table, "n")[4:], column(table, "extra")[3:]) == ([7, None], [None, "a", "b"])


def test_merge_schema_makes_no_column_of_a_frames_unnamed_index(table):
    with pytest.warns(UserWarning, match="index is left out") as warned:
        table.upsert(line([1]).to_pandas().set_axis(["a"]), "id", merge_schema=True)
    assert warned[0].filename == __file__
    assert table.schema.names == ["id", "v", "tag"]


def test_a_type_is_arrows_or_paimons(table):
    table.add_column("a", pa.int16())
    table.add_column("b", "smallint")
    assert table.schema.types[3:] == [pa.int16(), pa.int16()]
    table.widen_column("a", "INT")
    table.widen_column("b", pa.int64())
    table.rename_column(old="a", new="c")
    table.drop_column("tag")
    assert table.schema.names == ["id", "v", "c", "b"]
    assert table.schema.types[2:] == [pa.int32(), pa.int64()]


def test_going_back(table, path):
    table.delete("id < 2")
    assert table.create_tag("first", snapshot=np.int64(1)) == 1
    assert (table.restore(tag="first"), table.count()) == (3, 4)
    assert (table.restore(snapshot=2), table.count()) == (4, 2)
    history = table.history()
    assert isinstance(history, pa.Table)
    assert (ids(history), history["tags"][0].as_py()) == ([1, 2, 3, 4], ["first"])
    table.drop_tag("first")
    with pytest.raises(lakesift.NotFound):
        lakesift.open(path, tag="first")


def test_the_arguments_of_expire(table):
    for number in (4, 5):
        table.append(line([number]))
    now = dt.timedelta(0)
    for arguments, kept in [
        ({}, [1, 2, 3]),
        ({"older_than": dt.timedelta(minutes=30)}, [1, 2, 3]),
        ({"older_than": now, "dry_run": True}, [1, 2, 3]),
        ({"older_than": now, "keep": 2}, [2, 3]),
        ({"older_than": now}, [3]),
    ]:
        assert isinstance(table.expire(**arguments), lakesift.Report)
        assert ids(table.history()) == kept


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.update({"tag": "a"}), "needs where, .* or key"),
        (lambda t: t.update({"tag": "a"}, where="id = 1", key="id"), "not both"),
        (lambda t: t.update({"id": 1, "tag": "a"}, key="id"), "dict of values goes with where"),
        (lambda t: t.update(line([1]), where="id = 1"), "not Table; rows of data go with key"),
        (lambda t: t.update(line([1]), key="id", params=[1]), "takes no params"),
        (lambda t: t.update({}, where="id = 1"), "no column to set"),
        (lambda t: t.update({1: "a"}, where="id = 1"), "each key of values must be"),
        (lambda t: t.update({"\ud800": "a"}, where="id = 1"), "values, column"),
        (lambda t: t.update({"tag": object()}, where="id = 1"), "values, column tag"),
        (lambda t: t.update({"v": [1, "a"]}, where="id = 1"), "values, column v"),
        (lambda t: t.update({"id": 1.5}, where="id = 1"), "1.5 does not fit BIGINT"),
        (lambda t: t.update({"tga": "a"}, where="id = 1"), "tga"),
        (lambda t: t.update({"tag": "a"}, where=True), "where must be an SQL string"),
        (lambda t: t.update(7, key="id"), "data must be Arrow data"),
        (lambda t: t.upsert(line([1]), None), "key must be"),
        (lambda t: t.upsert(line([1]), [0]), "each name in key must be a str"),
        (lambda t: t.upsert(line([1]), []), "key"),
        (lambda t: t.upsert(line([1]), "id", merge_schema=1), "merge_schema must be True or False"),
        (lambda t: t.append(line([1]), merge_schema=None), "merge_schema must be True or False"),
        (lambda t: t.add_column("c", int), "type must be a pyarrow type"),
        (lambda t: t.add_column(None, "INT"), "name must be a str"),
        (lambda t: t.widen_column("id", None), "type must be a pyarrow type"),
        (lambda t: t.drop_column(["tag"]), "name must be a str"),
        (lambda t: t.rename_column("tag", None), "new must be a str"),
        (lambda t: t.compact(purge="yes"), "purge must be True or False"),
        (lambda t: t.expire(older_than=7), "older_than must be a timedelta"),
        (lambda t: t.expire(older_than=dt.timedelta(microseconds=-1)), "older_than"),
        (lambda t: t.expire(keep=None), "keep must be an integer"),
        (lambda t: t.expire(dry_run=None), "dry_run must be True or False"),
        (lambda t: t.restore(), "snapshot.*tag"),
        (lambda t: t.restore(snapshot=1, tag="a"), "snapshot.*tag"),
        (lambda t: t.restore(snapshot="1"), "snapshot must be an integer"),
        (lambda t: t.create_tag("a", snapshot=True), "snapshot must be an integer"),
        (lambda t: t.drop_tag(None), "name must be a str"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(table, path, call, message):
    before = contents(path)
    with pytest.raises(lakesift.InvalidArgument, match=message):
        call(table)
    assert contents(path) == before


@pytest.mark.parametrize(
    "call",
    [
        lambda t: t.upsert(line(range(3000)), "id"),
        lambda t: t.update({"tag": "a"}, where="id > 0"),
        lambda t: t.update(line(range(3000)), key="id"),
        lambda t: t.compact(purge=True),
        lambda t: t.expire(older_than=dt.timedelta(0)),
        lambda t: t.refresh_indexes(),
    ],
    ids=["upsert", "update", "update by key", "compact", "expire", "refresh_indexes"],
)
def test_a_long_call_reports_progress_and_can_be_interrupted(table, configure, call):
    table.create_index("id")
    table.append(line(range(4, 3000)))
    snapshot = table.delete("id = 0")

    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    configure(progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        call(table)
    assert table.snapshot_id == snapshot
