"""How the command line spells values."""

import csv
import datetime as dt
import io
import json
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from support import TABLES, cli, cli_rows, copy_table, on_terminal, stored_rows

READ_TEXT = {
    "flag": {"true": True, "false": False}.get,
    **dict.fromkeys(["id", "i8", "i16", "i32", "i64"], int),
    "f32": lambda text: float(np.float32(text)),
    "f64": float,
    **dict.fromkeys(["dec10", "dec24"], Decimal),
    "d": dt.date.fromisoformat,
    **dict.fromkeys(["ts3", "ts6"], dt.datetime.fromisoformat),
    "tod": dt.time.fromisoformat,
    "s": str,
    "bin": lambda text: bytes.fromhex(text.removeprefix("0x")),
}
HOSTILE = "a\x1b[2J\x07\r\n\x7f\x9b\u202eb"
ESCAPED = r"a\u001b[2J\u0007\r\n\u007f\u009b\u202eb"
CLEAR_LINE = "\r\x1b[K"  # Ends the progress bar.


def table_of(folder, **columns):
    lakesift.create(folder / "t", pa.table(columns))
    return folder / "t"


def test_csv_reads_back_as_the_stored_values():
    stored = stored_rows("all_types")
    text = cli("scan", TABLES / "all_types", "--format", "csv", "--raw").stdout
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert len(rows) == len(stored)
    for row in rows:
        for column, read in READ_TEXT.items():
            expected = stored[int(row["id"])][column]
            if expected is None:
                assert row[column] == ""
            elif isinstance(expected, float) and math.isnan(expected):
                assert row[column] == "NaN"
            else:
                assert read(row[column]) == expected


def test_json_spells_every_type(tmp_path):
    path = table_of(
        tmp_path,
        flag=[True, None],
        f=pa.array([0.1, float("-inf")], pa.float32()),
        g=[3.0, float("nan")],
        dec=pa.array([Decimal("-0.00000001"), Decimal(0)], pa.decimal128(20, 8)),
        at=pa.array([1500, None], pa.timestamp("ms", "UTC")),
        raw=[b"\x00\xff", b""],
        words=[['"\\', None], []],
        counts=pa.array([[(1, 2)], None], pa.map_(pa.int32(), pa.int32())),
        point=pa.array(
            [{"x": 1, "on": dt.date(2024, 2, 29)}, {"x": None, "on": None}],
            pa.struct({"x": pa.int8(), "on": pa.date32()}),
        ),
    )
    assert cli("scan", path, "--format", "jsonl").stdout.splitlines() == [
        '{"flag":true,"f":0.1,"g":3.0,"dec":-0.00000001,"at":"1970-01-01 00:00:01.500Z",'
        '"raw":"0x00ff","words":["\\"\\\\",null],"counts":{"1":2},'
        '"point":{"x":1,"on":"2024-02-29"}}',
        '{"flag":null,"f":"-Infinity","g":"NaN","dec":0.00000000,"at":null,'
        '"raw":"0x","words":[],"counts":null,"point":{"x":null,"on":null}}',
    ]


def test_table_aligns_by_display_width(tmp_path):
    path = table_of(tmp_path, name=["日本語", "e\u0301", None], n=[1, -250, None], end=list("abc"))
    assert cli("scan", path).stdout.splitlines() == [
        "name       n  end",
        "------  ----  ---",
        "日本語     1  a",
        "e\u0301       -250  b",
        "NULL    NULL  c",
    ]
    assert cli("scan", path, "--limit", 0).stdout == "name  n  end\n----  -  ---\n"


def test_table_cuts_long_values_unless_asked(tmp_path):
    path = table_of(tmp_path, text=["語" * 100, "x" * 48])
    assert cli("scan", path).stdout.splitlines()[2:] == ["語" * 23 + "…", "x" * 48]
    assert cli("scan", path, "--full").stdout.splitlines()[2] == "語" * 100


def test_long_table_has_one_header_and_every_row():
    lines = cli("scan", TABLES / "fashion", "--select", "_ROW_ID").stdout.splitlines()
    assert [int(line) for line in lines[2:]] == list(range(4000))


def test_csv_guards_text_against_formulas(tmp_path):
    texts = ["=1+1", "+1", "-1", "@a", " =1", "＝1", "a=1", "a;=1", "", None]
    path = table_of(tmp_path, **{"=text": texts, "n": [-1] * len(texts)})

    def first_fields(*flags):
        lines = cli("scan", path, "--format", "csv", *flags).stdout.splitlines()
        return [line.removesuffix(",-1") for line in lines]

    kept = ["a=1", '"a;=1"', '""', ""]
    assert first_fields() == ["'=text,n", "'=1+1", "'+1", "'-1", "'@a", "' =1", "'＝1", *kept]
    assert first_fields("--raw") == ["=text,n", "=1+1", "+1", "-1", "@a", " =1", "＝1", *kept]


def test_csv_guards_quoted_text_and_the_rows_of_a_search(tmp_path):
    texts = ['=HYPERLINK("x","y")', "\t=1", "\r=1", "\n=1"]
    path = table_of(tmp_path, text=texts, v=[[float(n), 0.0] for n in range(4)])
    printed = cli("search", path, "--vector", "[0, 0]", "--format", "csv").stdout
    rows = csv.DictReader(io.StringIO(printed, newline=""))
    assert [row["text"] for row in rows] == ["'" + text for text in texts]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A table with control characters in its path and in every kind of name and value."""
    path = tmp_path_factory.mktemp("hostile") / HOSTILE
    rows = {f"c{HOSTILE}": [HOSTILE], f"v{HOSTILE}": [[1.0, 2.0]], "p": [HOSTILE]}
    rows["nested"] = [{HOSTILE: [HOSTILE]}]
    table = lakesift.create(path, pa.table(rows), partition_by=["p"], options={HOSTILE: HOSTILE})
    table.create_index(f"c{HOSTILE}")
    table.create_tag(HOSTILE)
    return path


def check_escaped(shown):
    """Nor may data end a line, and so forge the next."""
    shown = shown.split(CLEAR_LINE)[-1]
    assert shown.count(ESCAPED) == shown.count("a\\u001b") > 0
    assert "".join(shown.split("\r\n" if "\r\n" in shown else "\n")).isprintable()


SEARCH = ["search", "--vector", "[1, 2]", "--where", f"\"c{HOSTILE}\" = '{HOSTILE}'"]


@pytest.mark.parametrize(
    "args",
    [
        ["scan", "--full"],
        ["scan", "--format", "csv", "--raw"],
        [*SEARCH, "--full"],
        [*SEARCH, "--explain"],
        [*SEARCH, "--analyze"],
        ["info"],
        ["check"],
    ],
    ids=lambda args: f"{args[0]} {args[-1]}",
)
def test_control_characters_never_reach_a_terminal(hostile, args):
    check_escaped(on_terminal(*args, hostile))


@pytest.mark.parametrize("args", [["scan"], [*SEARCH, "--analyze"], ["info"], ["check"]], ids=len)
def test_json_escapes_control_characters_and_keeps_the_text(hostile, args):
    shown = on_terminal(*args, hostile, "--format", "jsonl").split(CLEAR_LINE)[-1]
    check_escaped(shown)
    assert json.dumps(HOSTILE)[1:-1] in json.dumps(json.loads(shown))


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["scan", "--select", f"x{HOSTILE}"], 1),
        (["scan", "--tag", f"x{HOSTILE}"], 1),
        (["scan", "--where", f'"c{HOSTILE}" = 1'], 1),
        (["search", "--vector", "[1]"], 1),
        (["scan", f"--{HOSTILE}"], 2),
    ],
    ids=["column", "tag", "filter", "query", "usage"],
)
def test_errors_escape_control_characters(hostile, args, status):
    check_escaped(on_terminal(args[0], hostile, *args[1:], status=status))


def test_findings_of_damage_escape_control_characters(hostile, tmp_path):
    path = copy_table(hostile, tmp_path / HOSTILE)
    next(path.rglob("*.parquet")).unlink()
    check_escaped(on_terminal("check", path, status=1))


def test_pythons_errors_use_jsons_escapes_and_keep_a_paths_surrogates():
    controls = "".join(map(chr, range(32)))
    assert str(lakesift.Error(controls + "\udcff")) == json.dumps(controls)[1:-1] + "\udcff"


def test_pythons_reports_and_errors_escape_control_characters(hostile):
    table = lakesift.open(hostile)
    for report in (table.info(), table.check(), table.explain([1, 2], where=SEARCH[-1])):
        check_escaped(str(report))
    assert table.info().to_dict()["path"] == str(hostile)
    with pytest.raises(lakesift.InvalidArgument) as raised:
        table.search([1])
    check_escaped(str(raised.value))


def test_pipes_get_the_exact_text(tmp_path):
    path = table_of(tmp_path, text=[HOSTILE])
    assert cli_rows("scan", path) == [{"text": HOSTILE}]
    assert cli("scan", path, "--format", "csv").stdout == f'text\n"{HOSTILE}"\n'
