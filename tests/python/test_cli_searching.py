"""The flags for filters of each query, lists, groups, ranges and pages, and for output files."""

import datetime as dt
import io
import json
import resource
import signal
import subprocess
import sys
import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from ray_support import local_cluster
from support import CLI, HANG, TABLES, cli, cli_rows, grown_table, line, on_terminal

ORIGIN = ("--vector", "[0, 0]")
CODES = ["007", "7", "[1]", "1.50", "NA", "true"]
DAY = dt.date(2024, 1, 13)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Row n lies at [n, 0], so the rows nearest to the origin come in the order of their ids."""
    numbers = range(12)
    rows = line(numbers).to_pydict() | {
        "code": [CODES[n % 6] for n in numbers],
        "big": [2**53 + n for n in numbers],
        "price": [Decimal(f"0.{10**20 + n}") for n in numbers],
        "half": [n / 2 for n in numbers],
        "flag": [n >= 5 for n in numbers],
        "day": [DAY + dt.timedelta(n) for n in numbers],
        "seen": [dt.datetime(1969, 12, 31, 23, 59, 59, n) for n in numbers],
        "groups": [[f"g{n}"] for n in numbers],
    }
    path = tmp_path_factory.mktemp("searching") / "t"
    lakesift.create(path, rows)
    return path


def found_ids(*args):
    return [row["id"] for row in cli_rows(*args, "--select", "id")]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([*ORIGIN, "-k", "all", "--min-score", 1 / (1 + 10.5**2)], list(range(11))),
        ([*ORIGIN, "-k", 2, "--offset", 3], [3, 4]),
        ([*ORIGIN, "--group-by", "tag", "--group-size", 2], [0, 2, 1, 3]),
        (["--similar-to", "id = ?", "--param", 11, "-k", 2], [11, 10]),
        (["--similar-to", "id = ?", "--param", 11, "-k", 2, "--exclude-self"], [10, 9]),
        (
            ["--similar-to", "id = ? -- a", "--param=11", "--where", "id IN (?)", "--param=[1,2]"],
            [2, 1],
        ),
    ],
    ids=str,
)
def test_each_flag_reaches_the_engine(path, flags, expected):
    assert found_ids("search", path, *flags) == expected
    assert cli("search", path, *flags, "--explain").stdout


def test_check_takes_a_parameter_for_similar_to(path):
    cli("check", path, "--similar-to", "id = ?", "--param", 7)
    # In the other order, no row would have that id.
    both = ("--similar-to", "id = ?", "--where", "id < ?")
    cli("check", path, *both, "--param", 7, "--param", 99)


@pytest.mark.parametrize(
    ("where", "param", "expected"),
    [
        ("id IN (?)", "[1, 5.0, null]", [1, 5]),
        ("id IN (?)", "[]", []),
        ("code IN (?)", '["007", "\\u0037"]', [0, 1, 6, 7]),
        ("price IN (?)", f"[0.{10**20 + 3}]", [3]),
        ("array_has_any(groups, ?)", '["g2", "g4"]', [2, 4]),
        ("code = ?", "[1]", [2, 8]),
        ("code IN (?)", "'[1]'", [2, 8]),
        ("code LIKE ?", "[%", [2, 8]),
    ],
)
def test_a_json_array_is_a_list_where_one_fits(path, where, param, expected):
    assert found_ids("scan", path, "--where", where, "--param", param) == expected


def test_lists_serve_the_other_commands(tmp_path):
    table = grown_table(tmp_path / "t")
    chosen = (tmp_path / "t", "--where", "id IN (?)", "--param")
    assert cli("count", *chosen, "[1, 2]").stdout == "2\n"
    cli("delete", *chosen, json.dumps(list(range(2, 30))))
    cli("update", *chosen, "[1]", "--set", "v=[9, 9]")
    assert sorted(table.scan().read_all()["v"].to_pylist()) == [[0, 0], [9, 9]]


def each_query(path, file, where, *columns, flags=("-k", 1)):
    named = [f"--query-param={column}" for column in columns]
    rows = cli_rows("search", path, "--queries", file, "--where", where, *named, *flags)
    return [(row["_query"], row["id"]) for row in rows]


SAVERS = {
    "csv": lambda frame, file: frame.to_csv(file),
    "semicolons": lambda frame, file: frame.to_csv(file, sep=";", decimal=",", index=False),
    "jsonl": lambda frame, file: frame.to_json(
        file, orient="records", lines=True, date_format="iso", date_unit="us"
    ),
    "parquet": lambda frame, file: frame.to_parquet(file),
}


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize(
    ("where", "values", "expected"),
    [
        ("code = ?", ["7", "007"], [1, 0]),
        ("code = ?", ["1.50", "NA", "true", "[1]"], [3, 4, 5, 2]),
        ("id = ?", [7, None, 3], [7, None, 3]),
        ("big = ?", [2**53 + 1, 2**53], [1, 0]),
        ("half = ?", [1.5, 2.0], [3, 4]),
        ("flag = ?", [True, False], [5, 0]),
        ("day = ?", [DAY + dt.timedelta(2), DAY], [2, 0]),
        ("seen = ?", [dt.datetime(1969, 12, 31, 23, 59, 59, 4)], [4]),
        ("id IN (?)", [[9, 4], [], [2]], [4, None, 2]),
        ("array_has_any(groups, ?)", [["g9", "g4"], [], ["g2"]], [4, None, 2]),
    ],
    ids=str,
)
def test_parameters_come_from_a_column(path, saver, where, values, expected, tmp_path):
    SAVERS[saver](pd.DataFrame({"p": values, "q": [[0.0, 0.5]] * len(values)}), tmp_path / "q")
    pairs = [(number, id_) for number, id_ in enumerate(expected) if id_ is not None]
    assert each_query(path, tmp_path / "q", where, "p") == pairs


@pytest.mark.parametrize(
    ("where", "cell", "expected"),
    [
        ("code = ?", "007", 0),
        ("id = ?", "007", 7),
        ("code = ?", "7", 1),
        ("flag = ?", "1", 5),
        ("day = ?", "15/01/2024", 2),
        ("price = ?", f"0.{10**20 + 3}", 3),
    ],
)
def test_a_cell_is_read_as_what_it_is_compared_with(path, where, cell, expected, tmp_path):
    (tmp_path / "q.csv").write_text(f'p,v\n{cell},"[0, 0]"\n')
    assert each_query(path, tmp_path / "q.csv", where, "P") == [(0, expected)]


def test_one_parameter_may_give_another_its_type(path, tmp_path):
    (tmp_path / "q.csv").write_text('a,b,v\n1,5,"[0, 0]"\n')
    assert each_query(path, tmp_path / "q.csv", "id + ? > ?", "a", "b") == [(0, 5)]


def test_shared_parameters_come_first_on_a_grown_table_on_s3(minio, tmp_path):
    grown_table(tmp_path / "t")
    (tmp_path / "q.csv").write_text('id,tag,v\n21,odd,"[0, 0]"\n22,even,"[0, 0]"\n')
    flags = ["-k", 2, "--param", 19, *(f"--storage={k}={v}" for k, v in minio.storage.items())]
    remote, where = minio.upload(tmp_path / "t"), "id > ? AND tag = ? AND id <> ?"
    found = each_query(remote, tmp_path / "q.csv", where, "tag", "id", flags=flags)
    assert found == [(0, 23), (0, 25), (1, 20), (1, 24)]


def test_on_ray(path, tmp_path, monkeypatch):
    monkeypatch.setenv("LAKESIFT_PYTHON", sys.executable)
    (tmp_path / "q.csv").write_text('code,v\n7,"[0, 0]"\n007,"[0, 0]"\n')
    flags = ["--ray", "-k", 1, "--offset", 1, "--group-by", "id"]
    similar = ["--similar-to", "id = ?", "--param", 11, "--exclude-self", "-k", 2]
    with local_cluster(2):
        found = each_query(path, tmp_path / "q.csv", "code = ?", "code", flags=flags)
        cli("search", path, *similar, "--ray", "--output", tmp_path / "rows.parquet")
    assert found == [(0, 7), (1, 6)]
    assert pq.read_table(tmp_path / "rows.parquet")["id"].to_pylist() == [10, 9]


@pytest.mark.parametrize(
    ("where", "column", "message"),
    [
        ("id = ?", "tenent", 'q.jsonl: the column "tenent" is not one of'),
        ("id = ?", "tenant", 'q.jsonl, line 2 (row 2), column "tenant": "b" does not fit'),
        ("id = ?", "meta", 'q.jsonl, line 1 (row 1), column "meta": an object does not fit'),
        ("idd = ?", "tenant", '"idd"'),
    ],
)
def test_a_bad_column_of_parameters(path, where, column, message, tmp_path):
    rows = [{"v": [0, 0], "tenant": tenant, "meta": {"a": 1}} for tenant in (1, "b")]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = ["--queries", tmp_path / "q.jsonl", "--where", where, "--query-param", column]
    assert message in cli("search", path, *flags, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-k", "most"], "-k: expected"),
        (["--exclude-self"], "requires --similar-to"),
        (["--group-size", 2], "requires --group-by"),
        (["--where", "id = ?", "--query-param", "id"], "requires --queries"),
        (["--param", 1], "--param requires --where"),
        (["--output", "rows.xlsx"], "must end in .parquet"),
        (["--explain", "--output", "plan.parquet"], "a plan has no rows"),
    ],
    ids=str,
)
def test_bad_usage(path, flags, message, tmp_path):
    assert message in cli("search", path, *ORIGIN, *flags, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["all_types", "partitioned"])
def test_parquet_keeps_types_and_values(name, tmp_path):
    cli("scan", TABLES / name, "--output", tmp_path / "rows.parquet")
    written = pq.read_table(tmp_path / "rows.parquet")
    expected = lakesift.open(TABLES / name).scan().read_all()
    assert written.schema == expected.schema
    assert repr(written.to_pylist()) == repr(expected.to_pylist())  # NaN differs from itself.


def test_parquet_goes_through_a_pipe_but_not_to_a_terminal(path):
    command = ["search", path, *ORIGIN, "-k", "3", "--select", "id,v", "--format", "parquet"]
    piped = subprocess.run([CLI, *command], capture_output=True, check=True, timeout=HANG).stdout
    assert pq.read_table(io.BytesIO(piped)) == lakesift.open(path).search(
        [0, 0], 3, select=["id", "v"]
    )
    assert "not for a terminal" in on_terminal(*command, status=2)
    assert "PAR1" not in on_terminal(*command, "--output", "/dev/stdout", status=1)


def test_no_rows_still_have_columns(path, tmp_path):
    cli("scan", path, "--where", "id < 0", "--select", "id", "-o", tmp_path / "none.parquet")
    assert pq.read_table(tmp_path / "none.parquet") == pa.table({"id": pa.array([], pa.int64())})


@pytest.mark.parametrize(
    ("name", "flags", "text"),
    [
        ("rows.CSV", [], "id\n0\n"),
        ("rows.jsonl", [], '{"id":0}\n'),
        ("rows.parquet", ["--format", "csv"], "id\n0\n"),
    ],
)
def test_the_extension_gives_the_format(path, name, flags, text, tmp_path):
    done = cli("scan", path, "--limit", 1, "--select", "id", "--output", tmp_path / name, *flags)
    assert (done.stdout, (tmp_path / name).read_text()) == ("", text)


def test_a_replaced_file_keeps_its_links_and_mode(path, tmp_path):
    (tmp_path / "rows").touch(0o640)
    (tmp_path / "link.csv").symlink_to("rows")
    cli("scan", path, "--limit", 1, "--select", "id", "--output", tmp_path / "link.csv")
    assert (tmp_path / "rows").read_text() == "id\n0\n"
    assert (tmp_path / "rows").stat().st_mode & 0o777 == 0o640


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "t"
    lakesift.create(path, np.random.default_rng(0).random((50_000, 256), np.float32))
    return path


def test_a_large_scan_is_written_in_row_groups(large, tmp_path):
    cli("scan", large, "--output", tmp_path / "rows.parquet")
    assert pq.read_metadata(tmp_path / "rows.parquet").num_row_groups > 1
    assert pq.read_table(tmp_path / "rows.parquet") == lakesift.open(large).scan().read_all()


def test_a_failure_leaves_the_old_file(large, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    file = tmp_path / "rows.parquet"
    file.write_text("old")
    cli("scan", large, "--where", "no_such = 1", "--output", file, status=1)
    failed = cli("scan", large, "--output", file, status=1, preexec_fn=limit_files)
    assert "rows.parquet: File too large" in failed.stderr
    assert "No such file" in cli("scan", large, "-o", tmp_path / "no/rows.csv", status=1).stderr
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "old")


def test_ctrl_c_leaves_no_file(large, tmp_path):
    command = [CLI, "scan", large, "--output", tmp_path / "rows.jsonl"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(tmp_path.iterdir()):
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert b"no file was made" in process.communicate(timeout=HANG)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (-signal.SIGINT, [])
