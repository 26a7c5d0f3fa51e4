"""The names that users of SQL rely on. One may be added here, and none removed or changed.

sql/tests/session.rs does the same for Rust.
"""

import inspect
import re

import pytest

import lakesift
from sql_support import column, connect, lakesift_sql, rows, shell
from support import ROOT, line
from test_docs import examples, run_examples


@pytest.fixture
def db(tmp_path):
    lakesift.create(tmp_path / "default.db/line", line([1, 3]))
    return connect(tmp_path)


def parameters(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


@pytest.mark.parametrize("table", ["line", "default.line", "paimon.default.line"])
def test_functions(db, table):
    for query in ("'[0, 0]'", "[0, 0]", "vector_from_json('[0, 0]')"):
        found = db.sql(f"SELECT * FROM vector_search('{table}', 'v', {query}, 1)")
        assert found.to_pylist() == [{"id": 1, "v": [1, 0], "tag": "odd", "_score": 0.5}]
        assert found.column_names[-1] == "_score"
    assert rows(db.sql(f"SELECT id FROM {table}")) == [(1,), (3,)]


def test_settings(db):
    names = column(db.sql("SELECT name FROM information_schema.df_settings"))
    assert {name for name in names if not name.startswith("datafusion.")} == {
        "paimon.scan.version",
        "paimon.scan.snapshot-id",
        "paimon.scan.tag-name",
        "paimon.scan.timestamp",
        "paimon.scan.timestamp-millis",
        "paimon.ivf.nprobe",
        "lakesift.recall",
        "lakesift.exact",
    }


def test_shell():
    usage = shell("--help").stdout
    assert "lakesift-sql [OPTIONS] <WAREHOUSE>" in usage
    assert re.findall(r"^ +((?:-\w, )?--\S+(?: <\S+>)?)", usage, re.M) == [
        "-c, --command <SQL>",
        "--format <FORMAT>",
        "--storage <KEY=VALUE>",
        "--catalog <KEY=VALUE>",
        "-h, --help",
        "-V, --version",
    ]
    assert "table, csv, jsonl" in usage
    assert shell("--version").stdout == f"lakesift-sql {lakesift.__version__}\n"


def test_python():
    assert lakesift_sql.__all__ == ["Connection", "connect"]
    assert parameters(lakesift_sql.connect) == "(warehouse=None, *, storage=None, catalog=None)"
    methods = vars(lakesift_sql.Connection).items()
    assert {name: parameters(method) for name, method in methods if name[0] != "_"} == {
        "register": "(self, name, data)",
        "sql": "(self, text, params=())",
    }


def test_examples_of_the_manual_run(tmp_path):
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    run_examples(examples(ROOT / "docs/sql.md"), tmp_path)


def test_error_numbers_are_those_of_the_c_header():
    header = (ROOT / "include/lakesift/c_api.h").read_text()
    numbers = {name: int(n) for name, n in re.findall(r"LAKESIFT_ERROR_(\w+) = (\d+)", header)}
    raised = {
        "INVALID_ARGUMENT": lakesift.InvalidArgument,
        "NOT_FOUND": lakesift.NotFound,
        "CORRUPT": lakesift.Corrupt,
        "UNSUPPORTED": lakesift.Unsupported,
        "CONFLICT": lakesift.Conflict,
        "IO": lakesift.IoError,
        "OUT_OF_MEMORY": MemoryError,
    }
    for name, error in raised.items():
        with pytest.raises(error):
            lakesift_sql._library.check(numbers[name])
