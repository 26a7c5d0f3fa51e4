"""Which column is the vector, what type each column gets, and what a pandas frame keeps."""

import base64
import datetime as dt
import decimal
import json
import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import cli, ids, line

PLACES = [[48.858370123, 2.294481456], [51.500729123, -0.124625456]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


@pytest.fixture
def jsonl(tmp_path):
    def write(name, rows):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


def lists(values, item):
    return pa.array(values, pa.list_(pa.float64())).cast(pa.list_(item), safe=False)


def column(table, name):
    return table.scan().read_all()[name].to_pylist()


@pytest.mark.parametrize("name", ["embedding", "text_vector", "imageEmb", "EMBEDDING_768"])
@pytest.mark.parametrize(
    ("item", "other"),
    [
        (pa.int8(), pa.float64()),
        (pa.int8(), pa.float32()),
        (pa.float64(), pa.float32()),
        (pa.float64(), pa.float64()),
        (pa.float16(), pa.float32()),
    ],
    ids=str,
)
def test_the_name_decides(name, item, other, path):
    places = lists(PLACES, other)
    vectors = lists([[1, 0, 0], [0, 1, 0]], item)
    table = lakesift.create(path, pa.table({"id": [0, 1], "latlon": places, name: vectors}))
    assert ids(table.search([0, 1, 0])) == [1, 0]
    assert column(table, "latlon") == places.to_pylist()
    assert ids(table.scan(where=f"array_contains(latlon, {PLACES[1][0]})")) == [1]


@pytest.mark.parametrize(
    ("names", "items"),
    [
        (("codes", "latlon"), (pa.int8(), pa.float64())),
        (("features", "bbox"), (pa.float64(), pa.float32())),
        (("title_vector", "body_vector"), (pa.float64(), pa.float32())),
    ],
    ids=str,
)
def test_where_names_cannot_decide_the_import_asks(names, items, path):
    vectors = [lists([[1, 0, 0], [0, 1, 0]], items[0]), lists(PLACES, items[1])]
    data = pa.table([pa.array([0, 1]), *vectors], ["id", *names])
    with pytest.raises(lakesift.InvalidArgument, match=f'"{names[1]}" could each.*--vector-column'):
        lakesift.create(path, data)
    table = lakesift.create(path, data, vector_column=names[0])
    assert ids(table.search([0, 1, 0], column=names[0])) == [1, 0]
    assert column(table, names[1]) == vectors[1].to_pylist()


@pytest.mark.parametrize(
    "other",
    [
        {"input_ids": [[101, 7], [101, 9]]},
        {"embedding": ["ada", "ada"]},
        {"embedding": ["text-embedding-3-small"] * 2},
        {"embedding": [1, 2]},
        {"vector": ["NETWORK", "LOCAL"]},
    ],
    ids=str,
)
def test_float32_is_the_vector_beside_what_cannot_be(other, path):
    table = lakesift.create(
        path, pa.table({"id": [0, 1], "x": lists(PLACES, pa.float32()), **other})
    )
    assert ids(table.search(PLACES[1])) == [1, 0]


@pytest.mark.parametrize("name", ["embedding", "text_embedding", "vector"])
@pytest.mark.parametrize("value", ["AACAPwAAgD8=", "0.9, 0.1", b"\0\0\x80?", None], ids=repr)
def test_coordinates_do_not_stand_in_for_unread_vectors(value, name, path):
    with pytest.warns(UserWarning, match="no vector column"):
        table = lakesift.create(path, pa.table({name: [value] * 2, "latlon": PLACES}))
    assert column(table, "latlon") == PLACES


def test_a_declared_type_takes_a_column_out_of_the_choice(path):
    data = pa.table({"id": [0, 1], "embedding": [None, None], "x": PLACES})
    assert ids(lakesift.create(path, data, types={"embedding": "INT"}).search(PLACES[1])) == [1, 0]


def test_a_bad_row_does_not_make_another_column_the_vector(path):
    for name, message in [("embedding", "row 2 .* has 1 values"), ("features", "could each")]:
        with pytest.raises(lakesift.InvalidArgument, match=message):
            lakesift.create(path, pa.table({name: [[1.5, 2], [3]], "pair": [[1, 2], [3, 4]]}))


def test_an_import_says_which_column_it_took(path, jsonl, caplog):
    file = jsonl("a.jsonl", [{"latlon": PLACES[0], "embedding": [1, 0]}])
    assert cli("import", path, file).stderr == 'lakesift: the vector column is "embedding"\n'
    with caplog.at_level(logging.INFO, "lakesift"):
        lakesift.create(path.with_name("other"), file)
    assert caplog.messages == ['the vector column is "embedding"']


@pytest.mark.parametrize("name", ["embedding", "x"])
@pytest.mark.parametrize("source", ["frame", "parquet", "jsonl", "csv"])
@pytest.mark.parametrize(
    "spell",
    [lambda vector: list(map(str, vector)), lambda vector: [vector], str],
    ids=["strings", "matrix", "text"],
)
def test_vectors_in_disguise(spell, source, name, path, tmp_path):
    vectors = [None, [1.0, 0.125], [0.25, -2.0]]
    data = pd.DataFrame({"id": [0, 1, 2], name: [vector and spell(vector) for vector in vectors]})
    file = tmp_path / f"rows.{source}"
    if source == "parquet":
        data.to_parquet(file)
    elif source == "jsonl":
        data.to_json(file, orient="records", lines=True)
    elif source == "csv":
        data.to_csv(file, index=False)
    table = lakesift.create(path, data if source == "frame" else file)
    table.append(data if source == "frame" else file)
    assert column(table, name) == vectors * 2
    assert ids(table.search([0, -2], 1)) == [2]


def test_matrices_of_one_row(path, jsonl):
    table = lakesift.create(path, jsonl("a.jsonl", [{"id": 0, "v": [[1, 0]]}]))
    table.append(pd.DataFrame({"id": [1], "v": [np.array([[2.0, 0.0]])]}))
    assert column(table, "v") == [[1, 0], [2, 0]]
    with pytest.raises(lakesift.InvalidArgument, match=r"row 2 .* 2 lists is not one vector"):
        table.append(pa.table({"v": [[[1, 0]], [[1, 0], [2, 0]]]}))


def test_blank_text_is_no_vector(path):
    table = lakesift.create(path, pd.DataFrame({"embedding": ["", "[1, 2]"], "note": ["", " "]}))
    assert column(table, "embedding") == [None, [1, 2]]


def test_text_beside_a_vector_stays_text(path):
    data = pa.table({"x": [[0.5, 1.0]], "span": ["[1, 2]"], "sizes": [["1.5", "2"]]})
    assert lakesift.create(path, data).scan().read_all().to_pylist() == data.to_pylist()


@pytest.mark.parametrize("others", [{}, {"latlon": PLACES[0]}, {"zips": ["10115"], "n": "12"}])
def test_no_vector_column_gives_a_warning_that_lists_the_columns(others, path, jsonl):
    row = {"id": 0, "embedding": base64.b64encode(np.ones(2, np.float32)).decode(), **others}
    file = jsonl("a.jsonl", [row])
    listed = 'no vector column.*"id" BIGINT, "embedding" STRING.*--vector-column'
    with pytest.warns(UserWarning, match=listed):
        assert lakesift.create(path, file).scan().read_all().to_pylist() == [row]
    assert "warning: " in cli("import", path.with_name("other"), file).stderr


@pytest.mark.parametrize(
    ("nothing", "values", "kind"),
    [
        (None, [9, 10], "BIGINT"),
        (None, [True, False], "BOOLEAN"),
        (None, [["a"], []], "ARRAY<STRING>"),
        ([], [[9], [10, 11]], "ARRAY<INT>"),
        ({"n": None}, [{"n": 9}, {"n": 10}], "ROW<n BIGINT>"),
    ],
    ids=str,
)
def test_values_after_none_are_not_stored_as_text(nothing, values, kind, tmp_path, jsonl):
    first = jsonl("a.jsonl", [{"page": nothing, "v": [1.0]}])
    later = jsonl("b.jsonl", [{"page": value, "v": [2.0]} for value in values])
    assert column(lakesift.create(tmp_path / "once", [first, later]), "page") == [nothing, *values]
    with pytest.raises(lakesift.InvalidArgument, match=r'column "page.*--type page=TYPE'):
        lakesift.create(tmp_path / "untyped", first).append(later)
    for file in (first, later):
        cli("import", tmp_path / "typed", file, "--type", f"page={kind}")
    assert column(lakesift.open(tmp_path / "typed"), "page") == [nothing, *values]


@pytest.mark.parametrize("missing", ["", "NA"])
def test_a_column_without_values_can_become_text(missing, path, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text(f"note,v\n{missing},[1]\n")
    table = lakesift.create(path, file)
    file.write_text("note,v\n12,[1]\n")
    with pytest.raises(lakesift.InvalidArgument, match="--type 'note=STRING'"):
        table.append(file)
    table.append(file, types={"note": "STRING"})
    table.append(file)
    assert column(table, "note") == [missing or None, "12", "12"]


def test_numbers_for_a_declared_string_without_values_give_a_warning(path, jsonl):
    table = lakesift.create(path, line([0]).append_column("page", pa.nulls(1, pa.string())))
    with pytest.warns(UserWarning, match='"page" has numbers, which the table keeps as text'):
        table.append(jsonl("a.jsonl", [{"page": 9}]))


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("STRING", "2101.00010", "2101.00010"),
        ("varchar", "12", "12"),
        ("int", "007", 7),
        ("DOUBLE", "3", 3.0),
        ("DECIMAL(5, 2)", "19.9", decimal.Decimal("19.90")),
        (
            "TIMESTAMP(3) WITH LOCAL TIME ZONE",
            "2024-01-31",
            dt.datetime(2024, 1, 31, tzinfo=dt.UTC),
        ),
        ("ARRAY<DOUBLE>", "[0.1]", [0.1]),
        ("MAP<STRING, DECIMAL(2, 1)>", '{"a": 1}', [("a", decimal.Decimal("1.0"))]),
    ],
)
def test_a_declared_type(kind, cell, value, path, tmp_path):
    (tmp_path / "rows.tsv").write_text(f"x\tfeatures\n{cell}\t[0.5]\n")
    [stored] = column(lakesift.create(path, tmp_path / "rows.tsv", types={"X": kind}), "x")
    assert (stored, type(stored)) == (value, type(value))


def test_declared_types_convert_arrow_data_without_loss(path):
    data = pa.table({"a": [7], "b": ["12"], "c": [1.5], "v": [[1.0]]})
    with pytest.raises(lakesift.InvalidArgument, match=r"1\.5 does not fit INT"):
        lakesift.create(path, data, types={"c": "INT"})
    table = lakesift.create(path, data, types={"a": "STRING", "b": "INT"})
    assert (column(table, "a"), column(table, "b")) == (["7"], [12])
    with pytest.raises(lakesift.InvalidArgument, match='"b" of the table is INT'):
        table.append(data, types={"b": "STRING"})


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"tags": "INT"}, 'did you mean "tag"'),
        *(
            ({"id": kind}, "is not a type")
            for kind in (
                "INT64",
                "INT UNSIGNED",
                "DECIMAL(50)",
                "ARRAY<INT",
                "MAP<INT>",
                "BLOB",
                "",
            )
        ),
        ({"id": int}, "must be a str"),
        (["id"], "must be a dict"),
    ],
    ids=str,
)
def test_bad_types_are_refused(types, message, path):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        lakesift.create(path, line([0]), types=types)


@pytest.mark.parametrize("rows", [0, 1], ids=["empty", "null"])
@pytest.mark.parametrize("names", [["v"], ["v", "w"], ["w", "v"]], ids=str)
@pytest.mark.parametrize("source", ["arrow", "parquet"])
def test_a_declared_length_holds_without_vectors(source, names, rows, path, tmp_path):
    data = pa.table({name: pa.nulls(rows, pa.list_(pa.float32(), 384)) for name in names})
    if source == "parquet":
        pq.write_table(data[:0], tmp_path / "rows.parquet")
    lakesift.create(path, data if source == "arrow" else tmp_path / "rows.parquet")
    table = lakesift.open(path)
    with pytest.raises(lakesift.InvalidArgument, match=r"3 values.* have 384"):
        table.append(pa.table({"v": [[1.0] * 3]}))
    table.append(pa.table({"v": [[1.0] * 384]}))
    assert len(table.search([0] * 384, column="v")) == 1


def test_a_header_and_types_make_an_empty_table(path, tmp_path):
    (tmp_path / "rows.csv").write_text("id,x\n")
    cli("import", path, tmp_path / "rows.csv", "--type", "id=INT", "--type", "x=VECTOR<FLOAT, 4>")
    with pytest.raises(lakesift.InvalidArgument, match=r"3 values.* have 4"):
        lakesift.open(path).append(pa.table({"x": [[1.0] * 3]}))


@pytest.mark.parametrize(
    ("index", "wanted"),
    [
        (pd.Index(["a.pdf", "b.pdf"]), {"index": ["a.pdf", "b.pdf"]}),
        (pd.CategoricalIndex(["a", "b"]), {"index": ["a", "b"]}),
        (pd.Index(["a", "b"], name="id"), {"index": ["a", "b"]}),
        (pd.date_range("2024", periods=2), {"index": [dt.datetime(2024, 1, d) for d in (1, 2)]}),
        (pd.Index(["a", 1]), {"index": ["a", "1"]}),
        (pd.Index([("a", 1), None], tupleize_cols=False), {"index": ["('a', 1)", None]}),
        (pd.to_timedelta([1, 2], "s"), {"index": ["0 days 00:00:01", "0 days 00:00:02"]}),
        (pd.period_range("2024-01", periods=2, freq="M"), {"index": ["2024-01", "2024-02"]}),
        (pd.MultiIndex.from_tuples([("a", 0), ("b", 1)]), {"level_0": ["a", "b"]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_index_of_labels_is_a_column(index, wanted, path):
    frame = line(range(2)).to_pandas().set_axis(index)
    table = lakesift.create(path, frame)
    table.append(frame)
    stored = table.scan(select=table.schema.names[3:]).read_all().to_pydict()
    assert stored == {name: values * 2 for name, values in wanted.items()}


def test_an_index_that_the_table_has_no_column_for_gives_a_warning(path):
    table = lakesift.create(path, line([0]))
    with pytest.warns(UserWarning, match="index is left out") as caught:
        table.append(line([1]).to_pandas().set_axis(["a.pdf"]))
    assert (ids(table.scan()), caught[0].filename) == ([0, 1], __file__)


def test_a_map_from_pandas_keeps_nan_apart_from_null(path):
    scores = pa.array([[("a", np.nan), ("b", None)]], pa.map_(pa.string(), pa.float32()))
    table = lakesift.create(path, line([0]).append_column("m", scores))
    table.append(table.scan().read_all().to_pandas())
    assert str(column(table, "m")) == str(scores.to_pylist() * 2)


@pytest.mark.parametrize(
    ("value", "types"),
    [
        ([("a", 1)], None),
        ([("a", "x")], {"m": "map<string, string>"}),
        ({"a": 1}, {"M": "MAP<STRING, INT>"}),
    ],
    ids=str,
)
def test_a_frame_makes_a_table_with_a_map(value, types, path):
    frame = line(range(3)).to_pandas().assign(m=[[], value, None])
    stored = column(lakesift.create(path, frame, types=types), "m")
    assert stored == [[], list(dict(value).items()), None]


COUNTS = pa.map_(pa.string(), pa.int32())


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (COUNTS, [[("a", 1), ("b", None)], [], None]),
        (COUNTS, [[], None]),
        (pa.map_(pa.string(), pa.string()), [[("a", "x")]]),
        (pa.map_(pa.int64(), pa.list_(pa.float64())), [[(1, [0.5]), (2, None)]]),
        (
            pa.map_(pa.date32(), pa.timestamp("us")),
            [[(dt.date(2024, 1, 1), dt.datetime(2024, 1, 2))]],
        ),
        (pa.map_(pa.string(), pa.timestamp("ns")), [[("a", pd.Timestamp(10**18 + 1))]]),
        (pa.map_(pa.string(), COUNTS), [[("a", [("b", 1)])]]),
        (pa.list_(COUNTS), [[[("a", 1)], None], []]),
        (pa.struct([("m", COUNTS), ("n", pa.int8())]), [{"m": [("a", 1)], "n": 2}, None]),
    ],
    ids=str,
)
@pytest.mark.parametrize("as_dicts", [None, "strict"])
def test_maps_come_back_from_pandas(kind, values, as_dicts, path):
    table = lakesift.create(
        path, line(range(len(values))).append_column("m", pa.array(values, kind))
    )
    table.append(table.scan().read_all().to_pandas(maps_as_pydicts=as_dicts))
    assert column(table, "m") == values * 2


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": 1.5}, "does not fit INT"),
        (["ab"], "pairs"),
        (5, "does not fit MAP"),
        ({None: 1}, "column m"),
    ],
    ids=str,
)
def test_a_map_from_pandas_is_not_changed_to_fit(value, message, path):
    table = lakesift.create(path, line([0]).append_column("m", pa.array([[]], COUNTS)))
    with pytest.raises(lakesift.InvalidArgument, match=message):
        table.append(pd.DataFrame({"m": [value]}))
