"""Adding, dropping, renaming and widening columns."""

import json
import uuid
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lake
import lakesift
from interop import COLUMNS, DECLARED, Column, SharedTable, decimals, timestamps
from manifests import replace_in_manifest, sized
from support import EVERY, alter_schema, contents, grown_table, ids, line

FLOATS = pa.list_(pa.float32())
ADDRESS = pa.struct([("city", pa.string()), ("zip", pa.int32())])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


def rows_of(table, *columns):
    found = table.scan(select=[*{"id", *columns}] if columns else table.schema.names).read_all()
    return sorted(found.to_pylist(), key=lambda row: row["id"])


def values_of(table, column):
    return [row[column] for row in rows_of(table, column)]


def newest_schema(path):
    files = path.glob("schema/schema-*")
    return json.loads(max(files, key=lambda file: int(file.name.split("-")[1])).read_text())


def types_of(table):
    return {column["name"]: column["type"] for column in table.info().to_dict()["columns"]}


def indexes_of(table):
    found = table.info().to_dict()["indexes"]
    return sorted((i["column"], i["kind"], i["coverage"], i["set_aside"]) for i in found)


def with_columns(numbers, **columns):
    data = line(numbers)
    return pa.table(dict(zip(data.column_names, data.columns, strict=True)) | columns)


def test_each_change_adds_only_a_schema(path):
    table = grown_table(path)
    before, snapshot = contents(path), table.snapshot_id
    assert table.add_column("stars", "int") == snapshot
    assert table.widen_column("STARS", pa.int64()) == snapshot
    assert table.rename_column("v", "embedding") == snapshot
    assert table.drop_column("stars") == snapshot
    assert table.schema.names == ["id", "embedding", "tag"]
    after = contents(path)
    assert before.items() <= after.items()
    assert sorted(file.name for file in after.keys() - before) == [f"schema-{n}" for n in "1234"]
    assert ids(table.search([7.2, 0], 2, where="tag = 'odd'")) == [7, 9]
    assert lakesift.open(path, snapshot=snapshot).schema.names == ["id", "v", "tag"]


@pytest.mark.parametrize(
    ("given", "stored", "value"),
    [
        ("bigint", "BIGINT", 2**40),
        (" DECIMAL(10,2) ", "DECIMAL(10, 2)", Decimal("1.25")),
        ("varchar(3)", "VARCHAR(3)", "abc"),
        ("array<string>", "ARRAY<STRING>", ["a", None]),
        ("ROW<a INT, b ARRAY<DATE>>", "ROW<a INT, b ARRAY<DATE>>", {"a": 1, "b": [date.min]}),
        ("MAP<STRING, INT>", "MAP<STRING, INT>", [("a", 1)]),
        (pa.uint32(), "BIGINT", 2**32 - 1),
        (pa.large_string(), "STRING", "é"),
        (pa.timestamp("ms"), "TIMESTAMP(3)", datetime(2024, 1, 31)),
        (pa.list_(pa.float64()), "ARRAY<DOUBLE>", [0.1]),
        (ADDRESS, "ROW<city STRING, zip INT>", {"city": "Oslo", "zip": None}),
    ],
    ids=str,
)
def test_an_added_column_is_null_in_old_rows_and_takes_new_values(path, given, stored, value):
    table = lakesift.create(path, line([0]))
    table.add_column("x", given)
    assert types_of(table)["x"] == stored
    table.append(with_columns([1], x=pa.array([value], table.schema.field("x").type)))
    assert values_of(table, "x") == [None, value]
    assert table.count(where="x IS NULL") == 1


def test_field_ids_are_never_used_again(path):
    table = lakesift.create(path, with_columns([0], x=[5]))
    table.drop_column("x")
    table.add_column("r", "ARRAY<ROW<a INT, b ROW<c INT>>>")
    table.drop_column("r")
    table.add_column("x", "BIGINT")
    schema = newest_schema(path)
    assert [field["id"] for field in schema["fields"]] == [0, 1, 2, 8]
    assert schema["highestFieldId"] == 8
    assert values_of(table, "x") == [None]


def test_names_can_be_swapped_and_change_case(path):
    table = lakesift.create(path, with_columns([0], a=["first"], b=["second"]))
    for old, new in [("a", "c"), ("b", "a"), ("c", "b"), ("b", "B"), ("a", "a")]:
        table.rename_column(old, new)
    assert rows_of(table, "a", "B") == [{"id": 0, "a": "second", "B": "first"}]
    assert newest_schema(path)["id"] == 4


def test_what_another_engine_wrote_in_the_schema_stays(path):
    table = lakesift.create(path, with_columns([0], n=pa.array([1], pa.int32()), r=[{"a": 1}]))

    def annotate(schema):
        schema |= {"comment": "shop", "future": [1]}
        schema["fields"][3] |= {"description": "count", "defaultValue": "7", "type": "INT NOT NULL"}
        schema["fields"][4]["type"]["nullable"] = True
        schema["fields"][4]["type"]["fields"][0]["description"] = "inner"

    alter_schema(path, annotate)
    expected = newest_schema(path)
    table.widen_column("n", "BIGINT")
    table.rename_column("n", "m")
    table.rename_column("r.a", "b")
    expected["fields"][3] |= {"name": "m", "type": "BIGINT NOT NULL"}
    expected["fields"][4]["type"]["fields"][0]["name"] = "b"
    found = newest_schema(path)
    assert found == expected | {"id": 4, "timeMillis": found["timeMillis"]}
    table.append(line([1]))
    assert values_of(table, "m") == [1, 7]


def test_options_follow_a_rename_and_go_with_a_drop(path):
    options = {
        "fields.a.stats-mode": "full",
        "fields.ab.stats-mode": "none",
        "file-index.bloom-filter.columns": "a,ab",
        "file-index.bloom-filter.a.fpp": "0.01",
        "file-index.bitmap.columns": "a",
        "clustering.columns": "ab, a",
    }
    table = lakesift.create(path, with_columns([0], a=["x"], ab=["y"]), options=options)
    others = {k: v for k, v in newest_schema(path)["options"].items() if k not in options}
    table.rename_column("a", "z")
    assert newest_schema(path)["options"] == others | {
        "fields.z.stats-mode": "full",
        "fields.ab.stats-mode": "none",
        "file-index.bloom-filter.columns": "z,ab",
        "file-index.bloom-filter.z.fpp": "0.01",
        "file-index.bitmap.columns": "z",
        "clustering.columns": "ab,z",
    }
    table.drop_column("z")
    assert newest_schema(path)["options"] == others | {
        "fields.ab.stats-mode": "none",
        "file-index.bloom-filter.columns": "ab",
        "clustering.columns": "ab",
    }


def test_a_uuid_column_is_recorded_until_it_is_dropped(path):
    table = lakesift.create(path, line([0]))
    table.add_column("u", "uuid")
    table.rename_column("u", "key")
    value = uuid.UUID(int=2**127 + 10)
    table.append(with_columns([1], key=[value.hex.upper()]))
    assert values_of(table, "key") == [None, str(value)]
    table.drop_column("key")
    assert "lakesift.source-types" not in newest_schema(path)["options"]


def test_a_column_goes_before_the_partition_keys_if_an_option_says_so(path):
    table = grown_table(path, options={"add-column-before-partition": "true"})
    table.add_column("x", "INT")
    table.append(with_columns([30], x=[1]))
    assert table.schema.names == ["id", "v", "x", "tag"]
    assert rows_of(table, "x", "tag")[-2:] == [
        {"id": 29, "x": None, "tag": "odd"},
        {"id": 30, "x": 1, "tag": "even"},
    ]


def test_fields_of_rows_change_by_their_paths(path):
    oslo = {"city": "Oslo", "zip": 150}
    data = with_columns(
        [0],
        home=pa.array([oslo], ADDRESS),
        past=pa.array([[oslo, None]], pa.list_(ADDRESS)),
        by_use=pa.array([[("work", oslo)]], pa.map_(pa.string(), ADDRESS)),
    )
    table = lakesift.create(path, data.append_column("home.city", pa.array(["dotted"])))
    table.rename_column("home.city", "plain")
    for column in ("home", "past", "by_use"):
        table.widen_column(f"{column}.zip", "BIGINT")
        table.rename_column(f"{column}.zip", f"{column}.code")
        table.drop_column(f"{column}.city")
        table.add_column(f"{column}.city", pa.bool_())
    table.append(with_columns([1], home=[{"code": 2**40, "city": True}]))
    new = {"code": 150, "city": None}
    assert rows_of(table, "home", "past", "by_use", "plain")[0] == {
        "id": 0,
        "home": new,
        "past": [new, None],
        "by_use": [("work", new)],
        "plain": "dotted",
    }
    assert values_of(table, "home")[1] == {"code": 2**40, "city": True}


class TestVectors:
    @pytest.mark.parametrize(
        "options", [{}, {"vector.file.format": "parquet"}], ids=["array", "vector files"]
    )
    @pytest.mark.parametrize(
        "kind",
        ["VECTOR<FLOAT, 3>", pa.list_(pa.float32(), 3), pa.list_(pa.float64(), 3)],
        ids=str,
    )
    def test_a_second_column_has_its_own_length_and_the_tables_metric(self, path, kind, options):
        table = grown_table(path, metric="inner_product", options=options)
        table.add_column("title_vec", kind)
        assert types_of(table)["title_vec"] == ("VECTOR<FLOAT, 3>" if options else "ARRAY<FLOAT>")
        with pytest.raises(lakesift.InvalidArgument, match="2 values"):
            table.append(with_columns([30], title_vec=[[1.0, 2.0]]))
        numbers = range(30, 40)
        table.append(with_columns(numbers, title_vec=[[n, 1.0, 0.0] for n in numbers]))
        table.update({"title_vec": [50.0, 0.0, 0.0]}, where="id = 3")
        assert ids(table.search([1, 0, 0], 3, column="title_vec")) == [3, 39, 38]
        table.create_index("title_vec")
        table.drop_column("v")
        assert ids(table.search([1, 0, 0], 3, nprobe=EVERY)) == [3, 39, 38]
        plan = table.explain([1, 0, 0], 3, nprobe=EVERY, analyze=True).to_dict()
        assert plan["analysis"]["raw_rows_scored"] == 0

    def test_a_replacement_may_have_another_length(self, path):
        table = lakesift.create(path, line([0]), metric="inner_product")
        table.add_column("w", "ARRAY<FLOAT>")
        table.drop_column("v")
        assert not [key for key in newest_schema(path)["options"] if key.endswith("dimension")]
        table.append(pa.table({"id": [1, 2], "w": pa.array([[1, 0, 0], [5, 0, 0]], FLOATS)}))
        assert ids(table.search([1, 0, 0], 2)) == [2, 1]

    def test_the_first_is_described_as_in_a_new_table(self, path, tmp_path):
        lakesift.create(tmp_path / "whole", line([0]))
        with pytest.warns(UserWarning, match="no vector column"):
            table = lakesift.create(path, line([0]).drop_columns("v"))
        table.add_column("v", "VECTOR<FLOAT, 2>")
        assert newest_schema(path)["options"] == newest_schema(tmp_path / "whole")["options"]

    def test_an_empty_first_column_keeps_its_length(self, path):
        table = lakesift.create(path, line([]), types={"v": "VECTOR<FLOAT, 2>"})
        table.add_column("w", "VECTOR<FLOAT, 3>")
        with pytest.raises(lakesift.InvalidArgument, match="the column's vectors have 2"):
            table.append(pa.table({"id": [1], "v": [[1.0, 2.0, 3.0]]}))


class TestIndexes:
    @pytest.fixture
    def table(self, path):
        def rows(numbers):
            return with_columns(numbers, n=pa.array([n - 15 for n in numbers], pa.int16()))

        table = lakesift.create(path, rows(range(10)), partition_by=["tag"])
        for first in (10, 20):
            table.append(rows(range(first, first + 10)))
        for column, kind in [("n", "btree"), ("n", "bitmap"), ("id", "btree"), ("v", "ivf-flat")]:
            table.create_index(column, kind)
        return table

    def test_widening_builds_the_columns_indexes_again(self, table, path):
        before, snapshot = indexes_of(table), table.snapshot_id
        assert table.widen_column("n", "BIGINT") == snapshot + 2
        assert indexes_of(table) == before
        between = indexes_of(lakesift.open(path, snapshot=snapshot + 1))
        assert [index[0] for index in between] == ["id", "v"]
        assert sorted(ids(table.scan(where="n BETWEEN -1 AND 1"))) == [14, 15, 16]

    def test_a_rename_and_the_same_type_keep_them(self, table):
        snapshot = table.snapshot_id
        assert table.widen_column("n", "smallint") == snapshot
        assert table.widen_column("v", FLOATS) == snapshot
        assert table.rename_column("n", "m") == snapshot
        assert indexes_of(table)[1:3] == [("m", "bitmap", 1, []), ("m", "btree", 1, [])]

    def test_one_that_lakesift_cannot_build_goes_with_a_warning(self, path):
        lakesift.create(path, line(range(30)), types={"id": "INT"}).create_index("id", "btree")
        (manifest,) = path.glob("manifest/index-manifest-*")
        replace_in_manifest(manifest, sized(b"btree"), sized(b"other"))
        table = lakesift.open(path.rename(path.with_name("foreign")))
        with pytest.warns(UserWarning, match='the other index of column "id" .* is dropped'):
            table.widen_column("id", "BIGINT")
        assert indexes_of(table) == []

    def test_a_refused_change_keeps_them(self, table, path):
        table.create_index("tag", "btree")
        before = contents(path)
        with pytest.raises(lakesift.InvalidArgument, match="SMALLINT to TINYINT"):
            table.widen_column("n", "TINYINT")
        with pytest.raises(lakesift.InvalidArgument, match="partition key"):
            table.drop_column("tag")
        assert contents(path) == before

    def test_they_go_with_their_column(self, table, path):
        snapshot = table.snapshot_id
        for column in ("n", "v", "id"):
            table.drop_column(column)
        assert table.snapshot_id == snapshot + 3
        last = json.loads((path / f"snapshot/snapshot-{snapshot + 3}").read_text())
        assert not last.get("indexManifest")

    def test_companion_files_go_with_their_column(self, path):
        table = lakesift.create(path, lake.rows(range(20_000)))
        table.create_index("v")
        assert list(path.glob("index/lakesift-companion-*"))
        last = json.loads((path / f"snapshot/snapshot-{table.drop_column('v')}").read_text())
        assert not last.get("indexManifest")


BAD = [
    ("add_column", ("id", "INT"), 'already a column "id"'),
    ("add_column", ("ID", "INT"), 'already a column "id", and many engines ignore case'),
    ("add_column", ("r.A", "INT"), 'already a field "a"'),
    ("add_column", (" ", "INT"), "needs a name"),
    ("add_column", ("r.", "INT"), "needs a name"),
    ("add_column", ("_ROW_ID", "INT"), "reserved"),
    ("add_column", ("_KEY_x", "INT"), "reserved"),
    ("add_column", ("_score", "INT"), "reserved"),
    ("add_column", ("x", "INT NOT NULL"), "NOT NULL, since existing rows have no value"),
    ("add_column", ("x", "INTEGRAL"), '"INTEGRAL" is not a type'),
    ("add_column", ("x", "VECTOR<FLOAT, 0>"), "is not a type"),
    ("add_column", ("x", pa.duration("s")), "Paimon has no type for duration"),
    ("add_column", ("x", pa.null()), "Paimon has no type for null"),
    ("add_column", ("x.y", "INT"), 'unknown column "x"'),
    ("add_column", ("id.y", "INT"), '"id" is BIGINT, so it has no field "y"'),
    ("add_column", ("r.b", "ARRAY<" * 60 + "INT" + ">" * 60), "limit of 60 levels"),
    ("drop_column", ("tags",), 'unknown column "tags"; did you mean "tag"'),
    ("drop_column", ("r.b",), 'unknown field "b" in column "r"'),
    ("drop_column", ("r.a",), "last field"),
    ("drop_column", ("tag",), "partition key"),
    ("drop_column", ("_ROW_ID",), "system column"),
    ("rename_column", ("x", "y"), 'unknown column "x"'),
    ("rename_column", ("tag", "kind"), "partition key"),
    ("rename_column", ("id", "V"), 'already a column "v"'),
    ("rename_column", ("id", "rowkind"), "reserved"),
    ("rename_column", ("id", ""), "needs a name"),
    ("rename_column", ("id", "r.id"), "has a dot"),
    ("rename_column", ("n", "a,b"), "option file-index.bloom-filter.columns"),
    ("widen_column", ("x", "INT"), 'unknown column "x"'),
    ("widen_column", ("tag", "STRING"), "partition key"),
    ("widen_column", ("id", "INT"), "from BIGINT to INT"),
    ("widen_column", ("id", "DOUBLE"), "from BIGINT to DOUBLE"),
    ("widen_column", ("id", "DECIMAL(20, 2)"), r"from BIGINT to DECIMAL\(20, 2\)"),
    ("widen_column", ("id", "STRING"), "from BIGINT to STRING"),
    ("widen_column", ("n", "FLOAT"), "from INT to FLOAT"),
    ("widen_column", ("n", "BIGINT NOT NULL"), "may hold NULL"),
    ("widen_column", ("n", "DECIMAL(10, 0)"), "option file-index.bloom-filter.columns"),
    ("widen_column", ("v", "ARRAY<DOUBLE>"), "vector column"),
    ("widen_column", ("v", "VECTOR<FLOAT, 3>"), "vector column"),
    ("widen_column", ("r", "ROW<b BIGINT>"), "from ROW<a BIGINT> to ROW<b BIGINT>"),
    ("widen_column", ("t", "TIMESTAMP(9)"), r"from TIMESTAMP\(6\) to TIMESTAMP\(9\)"),
    ("widen_column", ("t", "TIMESTAMP_LTZ(6)"), "WITH LOCAL TIME ZONE"),
    ("widen_column", ("d", "DECIMAL(6, 4)"), r"from DECIMAL\(5, 2\) to DECIMAL\(6, 4\)"),
    ("widen_column", ("d", "DECIMAL(9, 1)"), r"from DECIMAL\(5, 2\) to DECIMAL\(9, 1\)"),
    ("widen_column", ("c", "CHAR(4)"), r"from CHAR\(3\) to CHAR\(4\)"),
    ("widen_column", ("c", "VARCHAR(2)"), r"from CHAR\(3\) to VARCHAR\(2\)"),
    ("widen_column", ("m", "MAP<BIGINT, INT>"), "from MAP<INT, INT> to MAP<BIGINT, INT>"),
]


@pytest.fixture(scope="module")
def unchanging(tmp_path_factory):
    path = tmp_path_factory.mktemp("unchanging") / "t"
    types = {"n": "INT", "t": "TIMESTAMP", "d": "DECIMAL(5, 2)", "c": "CHAR(3)"}
    types["m"] = "MAP<INT, INT>"
    lakesift.create(
        path,
        with_columns([0], r=[{"a": 1}], **{name: [None] for name in types}),
        partition_by=["tag"],
        types=types | {"tag": "VARCHAR(4)"},
        options={"file-index.bloom-filter.columns": "n"},
    )
    return path


@pytest.mark.parametrize(("verb", "arguments", "message"), BAD)
def test_bad_input_commits_nothing(unchanging, verb, arguments, message):
    before = contents(unchanging)
    with pytest.raises(lakesift.InvalidArgument, match=message):
        getattr(lakesift.open(unchanging), verb)(*arguments)
    assert contents(unchanging) == before


def test_the_last_column_stays(path, tmp_path):
    table = lakesift.create(path, line([0]).select(["v"]))
    with pytest.raises(lakesift.InvalidArgument, match="last column"):
        table.drop_column("v")
    options = {"vector.file.format": "parquet"}
    other = lakesift.create(tmp_path / "other", line([0]).select(["id", "v"]), options=options)
    with pytest.raises(lakesift.InvalidArgument, match="last column outside the vector"):
        other.drop_column("id")
    assert (table.schema.names, other.schema.names) == (["v"], ["id", "v"])


def test_a_pinned_table_is_not_changed(path):
    with pytest.raises(lakesift.InvalidArgument, match="pinned"):
        lakesift.create(path, line([0])).pin().add_column("x", "INT")


def test_on_s3_a_change_is_made_again_after_a_rivals(minio, proxy, path):
    grown_table(path).create_index("id", "btree")
    uri = minio.upload(path)
    rival = lakesift.open(uri, storage=minio.storage)

    def come_first(exchange):
        rival.add_column("theirs", "ROW<a INT>")
        exchange.relay()

    table = lakesift.open(uri, storage=proxy.storage)
    proxy.treat(lambda r: r.method == "PUT" and r.is_in("schema/schema-"), come_first, times=1)
    table.widen_column("id", "DECIMAL(19, 0)")
    table.add_column("ours", "INT")
    fields = json.loads(minio.get(f"{uri}/schema/schema-3"))["fields"]
    assert [(field["id"], field["name"]) for field in fields[3:]] == [(3, "theirs"), (5, "ours")]
    assert indexes_of(rival) == [("id", "btree", 1, [])]
    assert values_of(rival, "id") == list(map(Decimal, range(30)))


def times(factor):
    return lambda value: value * factor


# The column, its new type, and what becomes of a value of plain_values.py.
WIDENINGS = [
    ("tiny", COLUMNS["small"], int),
    ("small", COLUMNS["medium"], int),
    ("medium", COLUMNS["big"], int),
    ("small", COLUMNS["single"], float),
    ("medium", COLUMNS["wide"], float),
    ("single", COLUMNS["wide"], float),
    ("tiny", decimals(5, 2), times(100)),
    ("big", decimals(21, 2), times(100)),
    ("price", decimals(7, 2), int),
    ("price", decimals(38, 10), times(10**8)),
    ("label", COLUMNS["word"], str),
    ("code", DECLARED["label"], str),
    ("blob", COLUMNS["raw"], str),
    ("hash", COLUMNS["raw"], str),
    ("millis", COLUMNS["micros"], int),
    ("seconds", timestamps(2, "ms"), int),
    ("zoned_millis", COLUMNS["zoned"], int),
    ("grid", Column("ARRAY<ARRAY<BIGINT>>", pa.list_(pa.list_(pa.int64())), [[[2**40]]]), list),
]


class TestWithPeer:
    @pytest.mark.parametrize(
        ("name", "wider", "convert"),
        WIDENINGS,
        ids=[f"{name} to {wider.paimon}" for name, wider, _ in WIDENINGS],
    )
    def test_a_widened_column_reads_alike(self, peer, tmp_path, name, wider, convert):
        table = SharedTable(peer, tmp_path, [name])
        table.peer_create(20)
        table.append(20)
        table.open().widen_column(name, wider.paimon)
        table.columns[name] = wider
        for row in table.rows:
            row[name] = None if row[name] is None else convert(row[name])
        table.append(10)
        table.peer_append(10)
        table.check_rows()

    def test_the_peer_uses_the_new_index_of_a_widened_column(self, peer, tmp_path):
        table = SharedTable(peer, tmp_path, ["medium"])
        table.create(60)
        table.open().create_index("medium", "btree")
        table.open().widen_column("medium", "BIGINT")
        table.columns["medium"] = COLUMNS["big"]
        table.check_peer_lookups("medium")
        table.check_peer_filters("medium")

    @pytest.mark.parametrize(
        "options", [{}, {"vector.file.format": "parquet"}], ids=["array", "vector files"]
    )
    def test_the_peer_reads_and_extends_changed_columns(self, peer, tmp_path, options):
        table = SharedTable(peer, tmp_path, ["shop", "word", "day", "point"])
        table.create(
            20, partition_by=["shop"], options=options | {"fields.word.stats-mode": "full"}
        )
        table.append(10)
        ours = table.open()
        ours.create_index("day", "btree")
        ours.drop_column("day")
        ours.add_column("day", "BOOLEAN")
        ours.drop_column("word")
        ours.drop_column("point.y")
        ours.widen_column("point.x", "BIGINT")
        ours.rename_column("point.x", "y")
        ours.add_column("point.x", "STRING")
        ours.add_column("w", "VECTOR<FLOAT, 3>")
        point = pa.struct([("y", pa.int64()), ("x", pa.string())])
        table.columns = {
            "shop": COLUMNS["shop"],
            "day": COLUMNS["flag"],
            "point": Column("ROW", point, [[2**40, "a"]]),
            "w": Column("ARRAY", FLOATS, [[1.0, 2.0, 3.0]]),
        }
        for row in table.rows:
            point = row["point"] and [row["point"][0], None]
            row |= {"day": None, "point": point, "w": None}
            del row["word"]
        table.check_rows()
        table.append(10)
        table.check_rows()
        any_value = table.value  # pypaimon cannot read a NULL that it has written to a VECTOR.
        table.value = lambda column: [3.0, 2.0, 1.0] if column == "w" else any_value(column)
        table.peer_append(10)
        table.check_rows()

    @pytest.mark.filterwarnings("error")
    @pytest.mark.parametrize("vector_files", [False, True])
    def test_renames_where_columns_are_in_several_files(self, peer, tmp_path, vector_files):
        table = SharedTable(peer, tmp_path, ["word", "medium"])
        table.create(20, options={"vector.file.format": "parquet"} if vector_files else {})
        table.update(["medium"], 10)
        table.open().create_index("medium", "btree")
        table.open().create_index("v")
        before = table.open().snapshot_id
        assert table.open().rename_column("word", "shop") == before + vector_files
        table.note_column("shop", source="word")
        table.check_rows()

        files = set(table.path.glob("bucket-0/*"))
        table.open().rename_column("medium", "big")
        table.note_column("big", source="medium")
        table.check_rows()
        (new,) = set(table.path.glob("bucket-0/*")) - files
        assert pq.read_table(new).column_names == ["big"]

        table.open().rename_column("v", "w")
        assert len(table.ask("read", where=None, options={})) == 20
        table.open().rename_column("w", "v")
        table.check_rows()
        assert [table.index_info(column)["coverage"] for column in ("big", "v")] == [1, 1]

        table.open().drop_column("v")
        found = {row["id"]: row["big"] for row in table.ask("read", where=None, options={})}
        assert found == {row["id"]: row["big"] for row in table.rows}
