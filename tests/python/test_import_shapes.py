"""Matrices that pandas saved, vectors in base64, and files whose columns differ."""

import base64
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import cli_rows, line

MATRIX = np.array([[0.5, -1, 2e-7], [0, 1, 2], [3, 4, 0.1]], np.float32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


def columns(table):
    return table.scan().read_all().to_pydict()


SAVERS = {
    "csv": lambda frame, file: frame.to_csv(file),
    "no index": lambda frame, file: frame.to_csv(file, index=False),
    "tabs": lambda frame, file: frame.to_csv(file, sep="\t", index=False),
    "tabs and an index": lambda frame, file: frame.to_csv(file, sep="\t"),
    "spaces": lambda frame, file: file.write_text(frame.to_csv(index=False).replace(",", ", ")),
    "last commas": lambda frame, file: frame.to_csv(file, index=False, lineterminator=",\n"),
    "title": lambda frame, file: file.write_text("Our vectors\n\n" + frame.to_csv()),
    "commas": lambda frame, file: frame.to_csv(file, sep=";", decimal=",", index=False),
    "quoted": lambda frame, file: frame.to_csv(file, quoting=1, encoding="utf-8-sig"),
    "jsonl": lambda frame, file: frame.astype(float).to_json(
        file, orient="records", lines=True, double_precision=15
    ),
    "parquet": lambda frame, file: frame.rename(columns=str).to_parquet(file),
}


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("saver", SAVERS)
def test_a_saved_matrix_is_vectors(saver, rows, path, tmp_path):
    file = tmp_path / "matrix"
    SAVERS[saver](pd.DataFrame(MATRIX[:rows]), file)
    table = lakesift.create(path, file)
    assert columns(table) == {"id": list(range(rows)), "embedding": MATRIX[:rows].tolist()}
    found = cli_rows("search", path, "--queries", file, "-k", 1)
    assert [row["id"] for row in found] == list(range(rows))
    table.append(file)
    assert columns(table)["id"] == list(range(2 * rows))


def test_columns_beside_a_matrix_are_kept(path, tmp_path):
    file = tmp_path / "matrix.csv"
    frame = pd.DataFrame(MATRIX, index=[7, 3, 9])
    frame.to_csv(file)
    assert columns(lakesift.create(path, file)) == {
        "embedding": MATRIX.tolist(),
        "index": [7, 3, 9],
    }
    frame.assign(tag=["a", "b", "c"]).to_csv(file, index_label="id")
    table = lakesift.create(tmp_path / "other", line([0])[:0])
    table.append(file)
    assert columns(table) == {"id": [7, 3, 9], "v": MATRIX.tolist(), "tag": ["a", "b", "c"]}


def test_a_wide_matrix_of_integers(path, tmp_path):
    matrix = np.random.default_rng(0).integers(-128, 128, (2, 64))
    pd.DataFrame(matrix).to_csv(tmp_path / "matrix.csv", index=False)
    assert columns(lakesift.create(path, tmp_path / "matrix.csv"))["embedding"] == matrix.tolist()


@pytest.mark.parametrize("text", ["0,1,2\n3,4,5\n", "0,1\n0.5,0.5\n", "0,1,2\n"])
def test_a_vector_that_counts_from_zero_is_kept(text, path, tmp_path):
    (tmp_path / "vectors").write_text(text)
    expected = [json.loads(f"[{row}]") for row in text.split()]
    assert columns(lakesift.create(path, tmp_path / "vectors"))["embedding"] == expected


@pytest.mark.parametrize("text", ["a,b\n0,1\n", ",a,b\n0,1,2\n", "a,b,\n0,1,\n"])
def test_a_row_that_counts_from_zero_is_kept(text, path, tmp_path):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.warns(UserWarning, match="no vector column"):
        assert lakesift.create(path, tmp_path / "rows.csv").count("b = a + 1") == 1


def test_numbered_columns_beside_a_vector_are_columns(path):
    data = {"0": [1], "1": [2], "v": [[0.5]]}
    table = lakesift.create(path, data)
    table.append({"0": [3], "1": [4]})
    assert columns(table) == {"0": [1, 3], "1": [2, 4], "v": [[0.5], None]}


@pytest.mark.parametrize("vector", ["[0.5, 2]", ["0.5", "2"], [[0.5, 2]]])
@pytest.mark.parametrize("flags", [{}, {"vector_column": "x,y"}])
def test_numbered_columns_beside_other_forms_of_vector(vector, flags, path):
    names = flags.get("vector_column", "x").split(",")
    table = lakesift.create(path, {"0": [1], "1": [2]} | dict.fromkeys(names, (vector,)), **flags)
    assert columns(table) == {"0": [1], "1": [2]} | {name: [[0.5, 2]] for name in names}


@pytest.mark.parametrize("saver", ["parquet", "csv"])
@pytest.mark.parametrize(("value", "types"), [(2**24 + 1, {}), (2, {"1": "INT"})])
def test_numbered_keys_and_declared_columns_are_columns(value, types, saver, path, tmp_path):
    SAVERS[saver](pd.DataFrame([[1, value]]), tmp_path / "rows")
    with pytest.warns(UserWarning, match="no vector column"):
        table = lakesift.create(path, tmp_path / "rows", types=types)
    assert columns(table)["1"] == [value]


def test_a_gap_in_a_matrix_is_located(path, tmp_path):
    (tmp_path / "matrix.csv").write_text(",0,1\n0,0.5,1.5\n1,,2.5\n")
    with pytest.raises(lakesift.InvalidArgument, match=r"line 3 .*value 1 of the vector is null"):
        lakesift.create(path, tmp_path / "matrix.csv")


def encoded(vector, kind="<f4"):
    return base64.b64encode(np.array(vector, kind).tobytes())


@pytest.mark.parametrize("saver", ["no index", "parquet", "json", "bytes", None])
@pytest.mark.parametrize(("name", "flags"), [("embedding", {}), ("x", {"vector_column": "x"})])
def test_base64_is_read_as_float32(saver, name, flags, path, tmp_path):
    texts = [encoded(v) if saver == "bytes" else encoded(v).decode() for v in MATRIX]
    data = frame = pd.DataFrame({"id": range(4), name: [None, *texts]})
    if saver is not None:
        data = tmp_path / "rows"
        if saver == "json":
            frame.to_json(data, orient="records")
        else:
            SAVERS["no index" if saver == "bytes" else saver](frame, data)
    table = lakesift.create(path, data, **flags)
    table.append(data)
    assert columns(table)[name] == [None, *MATRIX.tolist()] * 2


@pytest.mark.parametrize("length", [1, 2, 3])
def test_base64_of_every_padding(length, path):
    vector = MATRIX[0, :length]
    table = lakesift.create(path, {"v": [encoded(vector).decode()]}, vector_column="v")
    assert columns(table) == {"v": [vector.tolist()]}


def test_other_base64_is_not_a_vector(path):
    doubles = {"embedding": [encoded(np.linspace(0.1, 0.9, 16), "<f8").decode()]}
    with pytest.raises(lakesift.InvalidArgument, match="not a vector of float32 in base64"):
        lakesift.create(path, doubles, vector_column="embedding")
    data = {"v": [[0.5]], "thumbnail": [encoded(MATRIX[0]).decode()]}
    assert columns(lakesift.create(path, data)) == data


@pytest.mark.parametrize(
    "texts", [["NetworkAdjacency", "Local"], ["A" * 16, "hello"], ["AAAC" * 8, "ACAC" * 8]]
)
def test_text_that_happens_to_be_base64_stays_text(texts, path):
    with pytest.warns(UserWarning, match="no vector column"):
        assert columns(lakesift.create(path, {"attack_vector": texts})) == {"attack_vector": texts}


def test_a_bad_row_among_long_base64_is_located(path):
    text = encoded([1e-33, *range(31)]).decode()
    with pytest.raises(lakesift.InvalidArgument, match="row 2"):
        lakesift.create(path, {"embedding": [text, text[:-9]]})


def test_a_float_that_a_decimal_holds_exactly_is_kept(path):
    data = {"price": np.array([1048576.25, 19.99], np.float32), "v": [[0.5]] * 2}
    table = lakesift.create(path, data, types={"price": "DECIMAL(20, 4)"})
    assert columns(table)["price"] == [Decimal("1048576.25"), Decimal("19.99")]


def test_a_declared_string_keeps_its_digits(path, tmp_path):
    (tmp_path / "papers.csv").write_text('paper,v\n2101.00010,"[1, 0]"\n0704.0001,"[0, 1]"\n')
    table = lakesift.create(path, tmp_path / "papers.csv", types={"paper": "STRING"})
    table.append(tmp_path / "papers.csv")
    assert columns(table)["paper"] == ["2101.00010", "0704.0001"] * 2


def write_json(rows, file):
    file.write_text("\n".join(map(json.dumps, rows)))


def write_parquet(rows, file):
    pq.write_table(pa.Table.from_pylist(rows), file)


def write_csv(rows, file):
    pd.DataFrame(rows).to_csv(file, index=False)


FIRST_AND_SECOND = {
    "a column": ({}, {"x": "a"}, [None, "a"]),
    "a vector": ({}, {"x_vector": [0.5, 2.0]}, [None, [0.5, 2.0]]),
    "a fraction": ({"x": 10}, {"x": 10.5}, [10, 10.5]),
    "a key": ({"x": {"a": 1}}, {"x": {"b": "c"}}, [{"a": 1, "b": None}, {"a": None, "b": "c"}]),
    "a fraction in a row": ({"x": {"a": 1}}, {"x": {"a": 1.5}}, [{"a": 1}, {"a": 1.5}]),
    "a key in a list": (
        {"x": [{"a": 1}]},
        {"x": [{"a": 2, "b": 3}]},
        [[{"a": 1, "b": None}], [{"a": 2, "b": 3}]],
    ),
    "more digits": ({"x": Decimal("1.5")}, {"x": Decimal("123.5")}, [1.5, 123.5]),
    "more decimals": ({"x": Decimal("12.5")}, {"x": Decimal("1.125")}, [12.5, 1.125]),
}


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("case", "write"),
    [
        *((case, write_parquet) for case in FIRST_AND_SECOND),
        *((case, write_json) for case in list(FIRST_AND_SECOND)[:6]),
        *((case, write_csv) for case in list(FIRST_AND_SECOND)[:3]),
    ],
)
def test_a_second_file_may_have_more(case, write, at_once, path, tmp_path):
    *extras, expected = FIRST_AND_SECOND[case]
    files = [tmp_path / "first", tmp_path / "second"]
    for number, (file, extra) in enumerate(zip(files, extras, strict=True)):
        write([{"id": number, "v": [0.5, 1.0], **extra}], file)
    table = lakesift.create(path, files if at_once else files[0])
    if not at_once:
        table.append(files[1], merge_schema=True)
    [name] = extras[1]
    assert columns(table) == {"id": [0, 1], "v": [[0.5, 1.0]] * 2, name: expected}
    if case == "a vector":
        assert table.search([0, 0], column=name)["id"].to_pylist() == [1]


@pytest.mark.parametrize("write", [write_csv, write_parquet, None])
@pytest.mark.parametrize(
    ("held", "given", "merged"),
    [
        ("BIGINT", [2.0], pa.int64()),
        ("BIGINT", [19.99, 2.0], pa.decimal128(21, 2)),
        ("BIGINT", [19.99, 0.1 + 0.2], pa.decimal128(36, 17)),
        ("DECIMAL(5, 2)", [1.125], pa.decimal128(6, 3)),
        ("DECIMAL(5, 2)", [123456], pa.decimal128(21, 2)),
    ],
    ids=str,
)
def test_exact_numbers_widen_to_a_decimal(write, held, given, merged, path, tmp_path):
    table = lakesift.create(path, {"v": [[0.5]], "x": [10]}, types={"x": held})
    table.create_index("x")
    data = [{"x": value} for value in given]
    if write is not None:
        write(data, data := tmp_path / "rows")
    table.append(data, merge_schema=True)
    assert table.schema.field("x").type == merged
    assert columns(table)["x"] == [10, *(Decimal(str(value)) for value in given)]
    assert table.count("x IN (10, ?)", params=given[:1]) == 2


def test_a_fraction_that_no_decimal_holds_changes_nothing(path):
    table = lakesift.create(path, {"v": [[0.5]], "x": [10]})
    with pytest.raises(lakesift.InvalidArgument, match="1e-30 does not fit BIGINT"):
        table.append({"x": [1e-30]}, merge_schema=True)
    assert table.schema.field("x").type == pa.int64()


def test_a_csv_cell_may_hold_a_list_as_python_prints_it(path, tmp_path):
    rows = {"v": [[0.5]], "tags": [["a", "it's", 'say "it\'s"', "b\\c"]]}
    write_csv(rows, tmp_path / "rows.csv")
    table = lakesift.create(path, tmp_path / "rows.csv", types={"tags": "ARRAY<STRING>"})
    assert columns(table) == rows
