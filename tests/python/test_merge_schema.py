"""Appends and upserts that extend the table's schema to the data's."""

import json
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from interop import COLUMNS, SharedTable
from support import cli, contents, grown_table, ids, line
from test_alter import FLOATS, indexes_of, newest_schema, rows_of, types_of, values_of, with_columns


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


def write_lines(file, *rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def stream(*tables):
    batches = [batch for table in tables for batch in table.to_batches()]
    return pa.RecordBatchReader.from_batches(tables[0].schema, iter(batches))


def test_new_columns_need_the_flag(path):
    table = grown_table(path)
    data = with_columns([30], stars=pa.array([4], pa.uint8()), seen=[datetime(2024, 1, 31)])
    with pytest.raises(lakesift.InvalidArgument, match=r'"stars" is not one of.*--merge-schema'):
        table.append(data)
    assert table.append(data, merge_schema=True) == 4
    assert list(types_of(table).items())[3:] == [("stars", "SMALLINT"), ("seen", "TIMESTAMP(6)")]
    assert values_of(table, "stars") == [None] * 30 + [4]
    assert rows_of(table)[30] == data.to_pylist()[0]


def test_data_that_fits_changes_nothing_and_needs_no_temporary_file(path, monkeypatch):
    table = lakesift.create(path, line([0]))
    monkeypatch.setenv("TMPDIR", str(path / "absent"))
    narrower = pa.table({"ID": pa.array([1], pa.int8()), "v": [[0.1, 0.2]]})
    table.append(narrower, merge_schema=True)
    assert newest_schema(path)["id"] == 0
    with pytest.raises(lakesift.Error, match="TMPDIR"):
        table.append(with_columns([2], x=[1]), merge_schema=True)
    assert (newest_schema(path)["id"], table.count()) == (0, 2)


def test_a_new_column_is_nullable_and_may_come_without_rows(path):
    table = lakesift.create(path, line([0]))
    required = pa.schema([pa.field("x", pa.int32(), nullable=False)])
    assert table.append(required.empty_table(), merge_schema=True) == 1
    assert table.schema.field("x").nullable
    assert values_of(table, "x") == [None]


def test_fields_are_added_and_widened_at_any_depth(path):
    def nested(number, item, kind):
        return with_columns(
            [number],
            one=pa.array([{"inner": item}], pa.struct([("inner", kind)])),
            many=pa.array([[item]], pa.list_(kind)),
            keyed=pa.array([[("k", item)]], pa.map_(pa.string(), kind)),
        )

    first = pa.struct([("a", pa.int32()), ("b", pa.string())])
    table = lakesift.create(path, nested(0, {"a": 1, "b": "x"}, first))
    second = pa.struct([("c", pa.bool_()), ("a", pa.int64())])
    table.append(nested(1, {"c": True, "a": 2**40}, second), merge_schema=True)
    items = [{"a": 1, "b": "x", "c": None}, {"a": 2**40, "b": None, "c": True}]
    assert rows_of(table, "one", "many", "keyed") == [
        {"id": n, "one": {"inner": item}, "many": [item], "keyed": [("k", item)]}
        for n, item in enumerate(items)
    ]


@pytest.mark.parametrize(
    ("held", "given", "merged"),
    [
        ("INT", pa.array([1], pa.int64()), "BIGINT"),
        ("INT", pa.array([1], pa.uint32()), "BIGINT"),
        ("INT", pa.array([1.5]), "DOUBLE"),
        ("FLOAT", pa.array([0.1]), "DOUBLE"),
        ("DECIMAL(5, 2)", pa.array([Decimal("1234.567")], pa.decimal128(9, 3)), "DECIMAL(9, 3)"),
        ("VARCHAR(2)", pa.array(["long"]), "STRING"),
        ("TIMESTAMP(3)", pa.array([1000], pa.timestamp("ns")), "TIMESTAMP(6)"),
        ("ARRAY<INT>", pa.array([[2**40]]), "ARRAY<BIGINT>"),
        ("BIGINT", pa.array([2.0]), "BIGINT"),
        ("DOUBLE", pa.array([2], pa.int8()), "DOUBLE"),
        ("ARRAY<SMALLINT>", pa.array([[2]], FLOATS), "ARRAY<SMALLINT>"),
    ],
    ids=lambda value: str(getattr(value, "type", value)),
)
def test_a_type_widens_to_the_datas_own_if_that_loses_nothing(path, held, given, merged):
    table = lakesift.create(path, with_columns([0], x=[None]), types={"x": held})
    table.append(with_columns([1], x=given), merge_schema=True)
    assert types_of(table)["x"] == merged
    assert values_of(table, "x") == [None, *given.to_pylist()]


def test_text_widens_only_what_its_values_do_not_fit(path, tmp_path):
    types = {"a": "INT", "b": "INT", "f": "FLOAT", "s": "VARCHAR(2)", "r": "ROW<p INT, q INT>"}
    table = lakesift.create(path, with_columns([0], **{c: [None] for c in types}), types=types)
    first = {"id": 1, "a": 1, "b": 1, "f": 0.5, "s": "ab", "r": {"p": 1, "q": 1}}
    table.append(write_lines(tmp_path / "1.jsonl", first), merge_schema=True)
    assert newest_schema(path)["id"] == 0
    second = first | {"id": 2, "b": 2**40, "s": 1234, "r": {"p": 1, "q": 1.5}}
    table.append(write_lines(tmp_path / "2.jsonl", second), merge_schema=True)
    widened = {"b": "BIGINT", "s": "STRING", "r": "ROW<p INT, q DOUBLE>"}
    assert {column: types_of(table)[column] for column in types} == types | widened
    assert rows_of(table, *types)[1:] == [first, second | {"s": "1234"}]


def test_folder_keys_are_text_and_partition_keys_keep_their_types(path, tmp_path):
    small = pa.array([1], pa.int32())
    table = lakesift.create(path, with_columns([0], part=small, run=small), partition_by=["part"])
    file = tmp_path / "out/run=2/shop=north/a.parquet"
    file.parent.mkdir(parents=True)
    pq.write_table(with_columns([1], part=[2]), file)
    table.append(tmp_path / "out", merge_schema=True)
    assert list(types_of(table).values())[3:] == ["INT", "INT", "STRING"]
    assert rows_of(table, "part", "run", "shop")[1] == {
        "id": 1,
        "part": 2,
        "run": 2,
        "shop": "north",
    }


def test_the_command_merges_every_files_columns_in_the_types_given(path, tmp_path):
    table = lakesift.create(path, with_columns([0], n=pa.array([1], pa.int8())))
    first = write_lines(tmp_path / "1.jsonl", {"id": 1, "price": 2, "zip": 150, "r": {"a": 1}})
    second = write_lines(tmp_path / "2.jsonl", {"id": 2, "PRICE": 2.5, "r": {"b": "x"}, "ok": True})
    cli("import", path, first, second, "--merge-schema", "--type", "zip=STRING", "--type", "n=INT")
    assert list(types_of(table).items())[3:] == [
        ("n", "INT"),
        ("price", "DOUBLE"),
        ("zip", "STRING"),
        ("r", "ROW<a BIGINT, b STRING>"),
        ("ok", "BOOLEAN"),
    ]
    assert values_of(table, "price") == [None, 2, 2.5]
    assert values_of(table, "zip") == [None, "150", None]


def test_new_vector_columns_are_told_from_other_lists(path):
    table = lakesift.create(path, line([0]), metric="inner_product")

    def rows(numbers, title_vec):
        pairs = [[0.5, n] for n in numbers]
        lists = {"image": pa.array(pairs, FLOATS), "place": pairs, "named": pairs}
        return with_columns(numbers, title_vec=pa.array(title_vec, pa.list_(pa.float64())), **lists)

    data = stream(rows([1], [None]), rows([2, 3], [[1, 0, 0], [5, 0, 0]]))
    table.append(data, merge_schema=True, vector_column="named")
    assert list(types_of(table).items())[3:] == [
        ("title_vec", "ARRAY<FLOAT>"),
        ("image", "ARRAY<FLOAT>"),
        ("place", "ARRAY<DOUBLE>"),
        ("named", "ARRAY<FLOAT>"),
    ]
    assert newest_schema(path)["options"]["fields.title_vec.dimension"] == "3"
    assert ids(table.search([1, 0, 0], 2, column="title_vec")) == [3, 2]


def test_an_upsert_widens_its_indexed_key(path):
    table = grown_table(path, types={"id": "INT"})
    table.create_index("id", "btree")
    data = with_columns([3, 4], id=[3, 2**40], note=["new", "far"])
    table.upsert(data, "id", merge_schema=True)
    assert values_of(table, "id") == [*range(30), 2**40]
    assert ids(table.scan(where="note = 'new'")) == [3]
    assert indexes_of(table) == [("id", "btree", pytest.approx(29 / 31), [])]


def test_a_column_that_began_without_values_can_be_given_a_type(path, tmp_path):
    table = lakesift.create(path, with_columns([0], page=[None]))
    file = write_lines(tmp_path / "a.jsonl", {"id": 1, "page": 9})
    with pytest.raises(lakesift.InvalidArgument, match="Drop the column, and append with merge"):
        table.append(file, merge_schema=True)
    table.drop_column("page")
    table.append(file, merge_schema=True, types={"page": "INT"})
    assert values_of(table, "page") == [None, 9]


def test_a_file_of_bare_vectors_has_no_key(path, tmp_path):
    table = lakesift.create(path, line([0]))
    file = write_lines(tmp_path / "vectors.txt", [1.0, 2.0])
    with pytest.raises(lakesift.InvalidArgument, match='the key column "id" is missing'):
        table.upsert(file, "id", merge_schema=True)
    table.append(file, merge_schema=True)
    assert (values_of(table, "id"), newest_schema(path)["id"]) == ([0, 1], 0)


GOOD = with_columns([1], n=[1], x=[1], w=pa.array([[1, 2, 3]], FLOATS))


def later(**columns):
    """A stream whose second batch has these values."""
    bad = pa.Table.from_pylist([GOOD.to_pylist()[0] | columns], GOOD.schema)
    return stream(GOOD, bad)


@pytest.mark.parametrize(
    ("data", "key", "message"),
    [
        (lambda: later(v=[1, 2, 3]), None, r'row 2 \(index 1\), column "v"'),
        (lambda: later(w=[1, 2]), None, r'row 2 \(index 1\), column "w"'),
        (lambda: later(id=None), "id", r'row 2 \(index 1\), column "id": a key cannot be NULL'),
        (lambda: later(x=None), ["id", "X"], 'column "x": a key cannot be NULL'),
        (lambda: GOOD.drop_columns("id"), "id", 'the key column "id" is missing'),
        (lambda: GOOD, "y", 'unknown column "y"'),
        (lambda: GOOD, ["x", "X"], 'names "x" twice'),
        (lambda: GOOD, "w", "cannot be a key"),
        (lambda: GOOD, "_ROW_ID", "cannot be a key"),
        (lambda: with_columns([1], x=[1], n=["one"]), None, "string does not fit INT"),
        (lambda: with_columns([1], x=[1], X=[2]), None, "given twice"),
        (lambda: with_columns([1], _score=[1]), None, "reserved"),
        (lambda: with_columns([1], x=pa.array([1], pa.duration("s"))), None, "no type for"),
    ],
)
def test_bad_data_commits_nothing(path, data, key, message):
    table = lakesift.create(path, with_columns([0], n=pa.array([1], pa.int32())))
    table.create_index("n", "btree")
    before = contents(path)
    with pytest.raises(lakesift.InvalidArgument, match=message):
        if key:
            table.upsert(data(), key, merge_schema=True)
        else:
            table.append(data(), merge_schema=True)
    assert contents(path) == before


class TestAfterARival:
    @pytest.fixture
    def race(self, minio, proxy, path):
        """Returns a table on S3 whose first schema change comes just after change(rival)."""

        def race(change):
            grown_table(path)
            uri = minio.upload(path)

            def come_first(exchange):
                change(lakesift.open(uri, storage=minio.storage))
                exchange.relay()

            proxy.treat(lambda r: r.method == "PUT" and r.is_in("schema/"), come_first, times=1)
            return lakesift.open(uri, storage=proxy.storage)

        return race

    def test_the_schemas_are_merged_again(self, race):
        table = race(lambda rival: (rival.add_column("x", "INT"), rival.drop_column("v")))
        data = with_columns([30], x=[2**40], y=["new"]).drop_columns("v")
        table.append(data, merge_schema=True)
        assert types_of(table) == {"id": "BIGINT", "tag": "STRING", "x": "BIGINT", "y": "STRING"}
        assert rows_of(table)[30] == data.to_pylist()[0]

    def test_rows_that_no_longer_fit_commit_nothing(self, race):
        table = race(lambda rival: rival.add_column("x", "DATE"))
        with pytest.raises(lakesift.InvalidArgument, match="does not fit DATE"):
            table.append(with_columns([30], x=[1], y=["new"]), merge_schema=True)
        assert (table.schema.names, table.count()) == (["id", "v", "tag", "x"], 30)


def test_the_peer_reads_and_extends_a_merged_table(peer, tmp_path):
    table = SharedTable(peer, tmp_path, ["shop", "medium"])
    table.create(20, partition_by=["shop"])
    added = {name: COLUMNS[name] for name in ("price", "tags", "point", "counts")}
    for row in table.rows:
        row |= dict.fromkeys(added)
    table.columns |= added | {"medium": COLUMNS["big"]}
    table.append(20, merge_schema=True)
    table.peer_append(10)
    table.check_rows()
